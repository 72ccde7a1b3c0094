"""Convert between FedBridge's (message, blob) pairs and the content of a Flower message."""

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict


def pack_payload(message: bytes, blob: bytes = b"") -> RecordDict:
    """Wrap the JSON `message` and an optional safetensors `blob`."""
    content = RecordDict({"message": ConfigRecord({"json": message})})
    if blob:
        # The whole adapter is one array, because Flower makes two requests per array.
        content["blob"] = ArrayRecord({"file": Array("uint8", (len(blob),), "safetensors", blob)})
    return content


def unpack_payload(content: RecordDict) -> tuple[bytes, bytes]:
    """Return (message, blob). A missing or mistyped part is returned empty, so the receiver's validation rejects it."""
    message = content.config_records.get("message", ConfigRecord()).get("json")
    file = content.array_records.get("blob", ArrayRecord()).get("file")
    return message if isinstance(message, bytes) else b"", file.data if file else b""
