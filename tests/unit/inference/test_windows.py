from hypothesis import given
from hypothesis import strategies as st

from scenetree.audio.inspection import AudioInfo
from scenetree.inference.windows import cut_windows


@given(st.integers(800, 2_000_000), st.floats(0.25, 100))
def test_windows_cover_file_without_gaps(length, window):
    clips = [clip for clips in cut_windows([AudioInfo(length, 8000)], window, 30) for clip in clips]
    assert [clip.start for clip in clips] + [length] == [0] + [clip.stop for clip in clips]
