"""Bring a picture to a model's size: which part of it is kept, and how it is resampled."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image

from .options import Preprocessing

USUAL_CROP = 0.875
"""The crop fraction of ImageNet's recipe: a resize to 256, and a centre crop to 224."""

_ALIASED = "-no-antialias"


@dataclass(frozen=True)
class Framing:
    """A recipe for resizing: scale to the model's size divided by `crop`, then keep the centre."""

    crop: float = 1
    stretch: bool = True
    """Whether the resize changes the picture's proportions. Otherwise its longer side is cut."""
    interpolation: str = "bilinear"

    @staticmethod
    def of(options: Preprocessing) -> "Framing":
        stretch = options.squash or not options.crop
        return Framing(float(options.crop or 1), stretch, options.interpolation or "bilinear")

    def apply(self, image: "Image.Image", height: int, width: int) -> "Image.Image":
        """Only the part that is kept is resampled, so a long strip takes no more memory."""
        from PIL import Image  # Serving imports this module, and must not load Pillow.

        # Rounded as torchvision and timm do.
        wide, high = (int(side / self.crop + 1e-6) for side in (width, height))
        if not self.stretch:
            wide, high = (
                max(wide, high * image.width // image.height),
                max(high, wide * image.height // image.width),
            )
        left, top = round((wide - width) / 2), round((high - height) / 2)
        box = (
            left * image.width / wide,
            top * image.height / high,
            (left + width) * image.width / wide,
            (top + height) * image.height / high,
        )
        kernel = Image.Resampling[self.interpolation.removesuffix(_ALIASED).upper()]
        if self.interpolation.endswith(_ALIASED):
            return image.transform((width, height), Image.Transform.EXTENT, box, kernel)
        return image.resize((width, height), kernel, box)

    def describe(self) -> str:
        steps = ["stretched"] * self.stretch
        steps += [f"centre crop {self.crop:.3g}"] * (self.crop < 1 or not self.stretch)
        return ", ".join([*steps, self.interpolation])


def client_framings(own: Framing) -> list[Framing]:
    """`own`, and then the other ways in which clients resize, those least like it first.

    They stretch, crop as is usual, or crop as `own` does. Pillow and torchvision antialias, and
    OpenCV and TensorFlow do not.
    """
    cuts = (Framing(), Framing(USUAL_CROP, stretch=False))
    kernels = (f"bilinear{_ALIASED}", "bilinear")
    usual = (replace(cut, interpolation=kernel) for kernel in kernels for cut in cuts)
    return list(dict.fromkeys([own, *usual, *(replace(own, interpolation=k) for k in kernels)]))


RARER_FRAMINGS = (
    Framing(1, False, "bicubic"),
    Framing(USUAL_CROP, False, "bicubic"),
    Framing(1, True, "nearest"),
)
"""Recipes that fewer clients use than those of `client_framings`."""
