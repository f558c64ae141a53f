from ray import serve


@serve.deployment(num_replicas=2)
class Service:
    def __init__(self) -> None:
        from embedder import Embedder

        self.embed = Embedder()

    def __call__(self, _request: object) -> int:
        return self.embed()


app = Service.bind()
