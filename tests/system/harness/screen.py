"""A guest's screen, read back as text, and its keyboard."""

import functools
import re
import time

from .folder import BUILD
from .process import DEADLINE_S

SHIFTED = {"_": "minus", "!": "1"}
NAMED = {" ": "spc", "-": "minus", "\n": "ret", "\b": "backspace"}


@functools.cache
def _glyphs(width, height):
    """The printable ASCII characters, by their pixels."""
    table = re.search(rf"glyphs_{width}x{height}\[\] = {{(.*?)}}", (BUILD / "fonts.c").read_text(), re.DOTALL)[1]
    bits = [int(bit) for byte in re.findall(r"0x\w+", table) for bit in f"{int(byte, 16):08b}"]
    size = width * height
    return {bytes(bits[index * size:(index + 1) * size]): chr(32 + index) for index in range(95)}


class Picture:
    """It reads screens that are small enough for cells of 8 by 16."""

    def __init__(self, ppm):
        header = re.match(rb"P6\s(\d+)\s(\d+)\s255\s", ppm)
        self.width, self.height = int(header[1]), int(header[2])
        self.rgb = ppm[header.end():]
        self._green = self.rgb[1::3]

    def colour(self, x, y):
        return tuple(self.rgb[3 * (y * self.width + x):][:3])

    def _character(self, x, y, width, height):
        cell = b"".join(self._green[row * self.width + x:row * self.width + x + width] for row in range(y, y + height))
        is_ink = b"\1" * cell[-1] + b"\0" + b"\1" * (255 - cell[-1])  # no glyph touches its last corner
        return _glyphs(width, height).get(cell.translate(is_ink), "?")

    def _line(self, x, y, width, height):
        return "".join(self._character(left, y, width, height) for left in range(x, self.width - width + 1, width))

    @functools.cached_property
    def text(self):
        """The first line is the title and the state. Runs of spaces become one."""
        lines = [self._line(8, 16, 16, 32), *(self._line(0, y, 8, 16) for y in range(48, self.height - 15, 16))]
        return "\n".join(" ".join(line.split()) for line in lines if line.strip())


class Screen:
    def __init__(self, monitor, folder):
        self._monitor = monitor
        self._file = folder / "screen.ppm"

    def capture(self):
        self._monitor.execute("screendump", filename=str(self._file))
        return Picture(self._file.read_bytes())

    def wait_until(self, condition):
        deadline = time.monotonic() + DEADLINE_S
        while not condition(picture := self.capture()):
            assert time.monotonic() < deadline, f"the screen still shows:\n{picture.text}"
            time.sleep(0.1)
        return picture

    def wait_for(self, *patterns):
        """The first picture whose text has all of these regular expressions."""
        return self.wait_until(lambda picture: all(re.search(pattern, picture.text, re.M) for pattern in patterns))

    def press(self, *keys):
        """Holds QEMU's keys down together, and lets them go."""
        self._monitor.execute("input-send-event", events=[
            {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
            for down in (True, False) for key in keys])

    def type(self, character):
        if character.isupper() or character in SHIFTED:
            self.press("shift", SHIFTED.get(character, character.lower()))
        else:
            self.press(NAMED.get(character, character))
