"""The pages of the manual, and the Python in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    """The page's ```python fences. Blank lines stand for the prose, to keep the page's line numbers."""
    text, found, end = page.read_text(), [], 0
    for fence in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        found.append("\n" * text.count("\n", end, fence.start(1)) + fence[1])
        end = fence.end(1)
    return found
