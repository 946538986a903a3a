"""The head network's temporal module, which combines per-frame outputs over a clip."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from eyeline.models.head_prediction import CLIP_LENGTH, FEATURE_COUNT, TEMPORAL_RADIUS


class TemporalNetwork(nn.Module):
    """A two-layer bidirectional LSTM that weights the frames' gazes and corrects their mean.

    Attribute names are `state_dict` keys: `narrow` projects the features, and `weigh`, `shift` and
    `doubt` output the frame weights, the gaze offset and the error scale.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(FEATURE_COUNT, width)
        self.lstm = nn.LSTM(width + 5, width, 2, batch_first=True, bidirectional=True)
        self.weigh, self.doubt = nn.Linear(2 * width, 1), nn.Linear(2 * width, 1)
        self.shift = nn.Linear(2 * width, 3)
        for layer in (self.weigh, self.doubt, self.shift):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, gazes: Tensor, errors: Tensor) -> tuple[Tensor, Tensor]:
        """Map (batch, CLIP_LENGTH, ...) inputs to the center frame's gaze and angular error."""
        with torch.autocast(features.device.type, enabled=False):
            gaze_deltas = 5 * (gazes - gazes[:, TEMPORAL_RADIUS, None]).detach()
            log_error_ratios = (errors / errors[:, TEMPORAL_RADIUS, None]).log().detach()[..., None]
            projected = self.narrow(normalize(features.float(), dim=2))
            states, _ = self.lstm(
                torch.cat(
                    [projected, gaze_deltas, gaze_deltas.norm(dim=2)[..., None], log_error_ratios],
                    2,
                )
            )
            distance_prior = (
                -(torch.arange(CLIP_LENGTH, device=gazes.device) - TEMPORAL_RADIUS).abs() / 2
            )
            weights = (distance_prior + 4 * self.weigh(states)[..., 0]).softmax(dim=1)
            gaze = (weights[..., None] * gazes).sum(dim=1) + self.shift(states[:, TEMPORAL_RADIUS])
            error = (weights * errors).sum(dim=1) * self.doubt(states[:, TEMPORAL_RADIUS])[
                :, 0
            ].tanh().exp()
        return normalize(gaze), error
