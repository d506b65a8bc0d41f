"""Any timm backbone, as a torch module and as ONNX. Needs the `train` extra."""

import contextlib
import io
import logging
import warnings
from pathlib import Path

from streamer.deep.spec import NetworkSpec
from streamer.errors import StreamerError

try:
    import onnx
    import timm
    import torch
except ImportError:
    raise StreamerError(
        "Fine-tuning, and backbones other than the default or an ONNX file, need an extra; "
        'in streamer\'s folder, run: pip install ".[train]"'
    ) from None


class FeatureMap(torch.nn.Module):
    """A timm model's last features, as (batch, channels, positions, 1) whatever its kind."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.model.forward_features(frames)  # type: ignore[operator]
        if features.ndim == 3 or getattr(self.model, "output_fmt", "") == "NHWC":
            features = features.movedim(features.ndim - 1, 1)  # −1 is exported as invalid ONNX
        return features.flatten(2).unsqueeze(3)


def timm_backbone(spec: NetworkSpec) -> FeatureMap:
    if spec.backbone.lower().endswith(".onnx"):
        raise StreamerError(
            f"{spec.backbone}: an ONNX file cannot be fine-tuned; name a timm model"
        )
    folder = Path(spec.backbone).expanduser()
    name = f"local-dir:{folder}" if folder.is_dir() else spec.backbone.removeprefix("timm/")
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    try:
        try:
            model = timm.create_model(
                name, pretrained=True, num_classes=0, img_size=spec.size[::-1]
            )
        except TypeError:  # only transformers are built for a size
            model = timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:  # timm, the hub and its HTTP client each have their own errors
        cause = (str(error).splitlines() or [""])[0][:120]
        advice = "check the name, or give a local folder or an ONNX file"
        raise StreamerError(f"{spec.backbone}: cannot be loaded ({cause}); {advice}") from None
    return FeatureMap(model).eval()


def exported(backbone: torch.nn.Module, spec: NetworkSpec) -> onnx.ModelProto:
    frames, file = torch.zeros(2, 3, *spec.size[::-1]), io.BytesIO()
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            backbone.cpu().eval(),
            (frames,),
            file,  # type: ignore[arg-type]
            input_names=["normalised"],
            dynamic_axes={"normalised": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
