from scenetree.audio.segmentation import Clip
from scenetree.augmentation import copies
from scenetree.augmentation.crop import Crop

CLIPS = [Clip(f"hash{index}", 0, 80_000, 16_000) for index in range(30)]


def test_added_clip_replaces_at_most_one_source(monkeypatch):
    monkeypatch.setattr(copies, "MAX_SOURCE_CLIPS", 10)
    before = {CLIPS[1:][index] for index in copies.select_source_clips(CLIPS[1:], seed=0)}
    after = {CLIPS[index] for index in copies.select_source_clips(CLIPS, seed=0)}
    assert len(before) == len(after) == 10
    assert len(before - after) <= 1


def test_chains_depend_on_clip_and_seed_but_not_on_copy_count():
    chains = copies.draw_clip_chains(CLIPS[0], copy_count=3, seed=0)
    assert [isinstance(chain.transforms[0], Crop) for chain in chains] == [True, False, False, False]
    assert chains[:3] == copies.draw_clip_chains(CLIPS[0], copy_count=2, seed=0)
    others = [*copies.draw_clip_chains(CLIPS[1], 3, seed=0), *copies.draw_clip_chains(CLIPS[0], 3, seed=1)]
    assert len({*chains, *others}) == 12
