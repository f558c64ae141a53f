import litserve
from embedder import Embedder


class Service(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.embed = Embedder()

    def decode_request(self, request: dict) -> dict:
        return request

    def predict(self, _inputs: dict) -> int:
        return self.embed()


if __name__ == "__main__":
    server = litserve.LitServer(Service(), accelerator="cpu", workers_per_device=2)
    server.run(host="127.0.0.1", port=8000, log_level="error", generate_client_file=False)
