"""The network as transformers builds it, with the steps that come before and after."""

from pathlib import Path

import torch
import transformers

# ImageNet's statistics, which the whole family was trained with.
_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)


class Encoder(torch.nn.Module):
    """From bytes (n, side, side, 3) to the fields of `Tokens`, each for n pictures."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        transformers.logging.disable_progress_bar()
        self.network, report = transformers.AutoModel.from_pretrained(
            folder, attn_implementation="eager", dtype=torch.float32, output_loading_info=True
        )
        if missing := report["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError(f"{len(missing)} of its weights are missing")
        self.registers = getattr(self.network.config, "num_register_tokens", 0)
        self.mean = torch.nn.Buffer(255 * torch.tensor(_MEAN))
        self.deviation = torch.nn.Buffer(255 * torch.tensor(_DEVIATION))
        self.eval()

    def forward(self, squares: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        values = (squares.to(self.mean.dtype) - self.mean) / self.deviation
        output = self.network(values.permute(0, 3, 1, 2), output_attentions=True)
        tokens, patches = output.last_hidden_state, slice(1 + self.registers, None)
        return tokens[:, 0], tokens[:, patches], output.attentions[-1][:, :, 0, patches].mean(dim=1)
