import numpy as np
import torch
from transformers import AutoTokenizer, BertConfig, BertModel

from fedbridge.models.hub import DEFAULT_SOURCE, ENCODER
from fedbridge.retrieval.embedding import SentenceEncoder


def test_an_encoder_without_an_onnx_graph_matches_transformers(tmp_path):
    """Paper 2's encoder is published only as weights."""
    encoder_directory = DEFAULT_SOURCE.fetch_encoder(ENCODER)
    tokenizer = AutoTokenizer.from_pretrained(encoder_directory)
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = BertModel(BertConfig(**shape, initializer_range=0.2)).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        (encoder_directory / name).copy(tmp_path / name)
    texts = ["Gout.", "Asthma narrows the airways, above all at night."]

    vectors = SentenceEncoder(DEFAULT_SOURCE.pin_model(str(tmp_path))).embed_texts(texts)

    for text, vector in zip(texts, vectors, strict=True):
        pooled = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).detach()
        np.testing.assert_allclose(vector, pooled / pooled.norm(), atol=1e-4)
