"""An embeddings server for a sentence-transformers model in ONNX form. Usage: embedder.py FOLDER PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

folder, port = sys.argv[1:]
model = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx")
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")


def embed(text):
    ids = np.array([[id for id in tokenizer.encode(text).ids if id][:256]])  # 0 is padding.
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return model.run(None, inputs)[0][0].mean(axis=0).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer({})

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        self._answer({"data": [{"index": index, "embedding": embed(text)} for index, text in enumerate(texts)]})

    def _answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
