"""The model that each framework serves: all-MiniLM-L6-v2 on PyTorch, from EMBEDDER_DIR."""

import os

TEXT = "How many threads should each worker of a small service get? " * 4


class Embedder:
    def __init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        self.model = AutoModel.from_pretrained(os.environ["EMBEDDER_DIR"]).eval()
        self.model.requires_grad_(False)
        tokenizer = AutoTokenizer.from_pretrained(os.environ["EMBEDDER_DIR"])
        self.tokens = tokenizer(TEXT, return_tensors="pt")

    def __call__(self) -> int:
        return int(self.model(**self.tokens)[0].mean(1).argmax())
