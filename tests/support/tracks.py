"""Synthetic tracking results."""

from dataclasses import replace

from eyeline.structures.scene import Pair


def remap_track_ids(scenes, map_track_id):
    """`map_track_id(track_id, frame_index)` returns the new id, or False to drop the head."""
    for scene in scenes:
        new_ids = {head.track: map_track_id(head.track, scene.frame) for head in scene.heads}
        heads = (
            replace(h, track=new_ids[h.track], looks_at=None)
            for h in scene.heads
            if new_ids[h.track]
        )
        remapped_pairs = (
            ((new_ids[pair.track_a], new_ids[pair.track_b]), pair.laeo) for pair in scene.pairs
        )
        pairs = tuple(
            Pair(*sorted(track_ids), laeo) for track_ids, laeo in remapped_pairs if all(track_ids)
        )
        yield replace(scene, heads=tuple(heads), pairs=pairs)
