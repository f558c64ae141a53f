"""A retrieval service as people write it. A request embeds a question, searches an index, and ranks
the best passages again with a cross-encoder. The handler is a plain `def`, so FastAPI runs it on a
pool of threads.

gunicorn imports this once and then forks, since the imports take most of a worker's start. Each
worker loads the models itself, and nothing computes before the fork.
"""

import contextlib
import itertools
import os
from collections.abc import AsyncIterator

import faiss
import numpy
import torch
from fastapi import FastAPI
from sentence_transformers import CrossEncoder, SentenceTransformer

THINGS = ["a bicycle chain", "a sourdough starter", "an old violin", "a tomato plant"]
TASKS = ["clean", "store", "choose", "revive"]
QUESTIONS = [f"How do I {task} {thing}?" for task in TASKS for thing in THINGS]
PASSAGES = [
    f"To {task} {thing}, look at it closely first, and then work slowly with the right tools."
    for task in TASKS
    for thing in THINGS
]
INDEXED, CANDIDATES = 20000, 4


class Search:
    def __init__(self) -> None:
        self.embedder = SentenceTransformer(os.environ["EMBEDDER_DIR"], device="cpu")
        self.reranker = CrossEncoder(os.environ["RERANKER_DIR"], device="cpu")
        # A flat search takes the same time whatever the vectors are, so these are random.
        vectors = numpy.random.default_rng(1).random((INDEXED, 384), numpy.float32)
        self.index = faiss.IndexFlatIP(384)
        self.index.add(vectors)

    def answer(self, question: str) -> list[str]:
        vector = self.embedder.encode([question], normalize_embeddings=True)
        found = [PASSAGES[i % len(PASSAGES)] for i in self.index.search(vector, CANDIDATES)[1][0]]
        scores = self.reranker.predict([(question, passage) for passage in found])
        return [found[i] for i in numpy.argsort(-scores)]


def app(threads: int) -> FastAPI:
    questions = itertools.cycle(QUESTIONS)

    @contextlib.asynccontextmanager
    async def lifespan(api: FastAPI) -> AsyncIterator[None]:
        api.state.search = Search()
        if threads:
            torch.set_num_threads(threads)
        # A tokenizer changes its own settings at its first call, which two threads must not race.
        api.state.search.answer(QUESTIONS[0])
        print("ready\n", end="", flush=True)  # one write, since the workers share the pipe
        yield

    api = FastAPI(lifespan=lifespan)

    @api.get("/")
    def search() -> list[str]:
        return api.state.search.answer(next(questions))

    return api
