"""The emergency check: rules for critical measurements, and a classifier for everything else."""

from fedbridge.models.hub import DEFAULT_SOURCE, ENCODER, ModelSource
from fedbridge.retrieval.embedding import get_shared_encoder
from fedbridge.triage.classifier import WEIGHTS_PATH, EmergencyClassifier, embed_affirmed, get_segment_margins
from fedbridge.triage.measurements import find_critical_values
from fedbridge.triage.segmentation import normalize_message, split_message_sentences


class EmergencyCheck:
    """Detects emergencies in messages. It is thread-safe, and retains no message text.

    Args:
        source: Where the encoder's files are fetched from.
    """

    def __init__(self, source: ModelSource = DEFAULT_SOURCE) -> None:
        self._classifier = EmergencyClassifier.load_weights(WEIGHTS_PATH)
        # The weights were fitted with ENCODER, so it is used even if search uses another encoder.
        self._encoder = get_shared_encoder(ENCODER, source)
        self._encoder.embed_texts(["ready"])  # Load the model now, so that the first message doesn't wait.

    def is_emergency(self, text: str) -> bool:
        """Return whether `text`, which may have any length, describes someone who needs urgent help now."""
        text = normalize_message(text)
        return bool(find_critical_values(split_message_sentences(text))) or self._is_classified_as_emergency(text)

    def _is_classified_as_emergency(self, text: str) -> bool:
        if not (margins := get_segment_margins(text)):
            return False
        scores = self._classifier.score_texts(list(margins), embed_affirmed(self._encoder, list(margins)))
        return any(score >= margin for score, margin in zip(scores, margins.values(), strict=True))
