import bentoml
from embedder import Embedder


@bentoml.service(workers=2, logging={"access": {"enabled": False}})
class Service:
    def __init__(self) -> None:
        self.embed = Embedder()

    @bentoml.api(route="/predict")
    def predict(self) -> int:
        return self.embed()
