"""Put a run's table and figures into docs/validation.md: python refresh_docs.py DIRECTORY."""

import sys
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parents[2] / "docs"
START, END = "<!-- report -->\n", "<!-- end of report -->\n"

if __name__ == "__main__":
    output_directory, page = Path(sys.argv[1]), DOCS / "validation.md"
    report = (output_directory / "report.md").read_text(encoding="utf-8").split("\n", 1)[1]
    before, remainder = page.read_text(encoding="utf-8").split(START)
    page.write_text(f"{before}{START}{report}\n{END}{remainder.split(END)[1]}", encoding="utf-8")
    for path in output_directory.glob("*.png"):
        image = Image.open(path).convert("RGB")
        resized = image.resize(
            [round(side * 0.43) for side in image.size], Image.Resampling.LANCZOS
        )
        resized = resized.quantize(96, Image.Quantize.FASTOCTREE)
        resized.save(DOCS / "images" / "validation" / path.name, optimize=True)
