"""Loader of head poses, and of the gaze labels that LAEO pairs imply, for export."""

from collections.abc import Iterator

import numpy as np

from eyeline.annotation.keyframe_matching import KeyframeMatches
from eyeline.geometry.camera import normalize_vectors
from eyeline.geometry.head_mesh import HeadMesh
from eyeline.jobs.exporting import ExportContext
from eyeline.review.source_intervals import SourceIntervals
from eyeline.storage.annotations import load_annotations
from eyeline.storage.export_queries import load_pose_edit_frames
from eyeline.storage.imported_poses import load_imported_poses, match_poses_to_tracks
from eyeline.storage.keyframes import Keyframe, find_keyframes
from eyeline.storage.project_models import load_project_mesh
from eyeline.structures.annotations import Answer, PoseState, Verdict
from eyeline.structures.exported import ExportedPose, GazeLabel
from eyeline.structures.head_poses import get_head_pose
from eyeline.structures.scene import Scene

type PartnerMap = dict[int, tuple[int, str]]  # by identity id: the partner's id, the label's basis


def iter_poses(context: ExportContext) -> Iterator[ExportedPose]:
    """Yield every head of every frame. If a source has keyframes, skip its unannotated frames."""
    mesh = load_project_mesh(context.project)
    for source in context.sources:
        source_id = source.source_record.id
        keyframes = {k.frame_index: k for k in find_keyframes(source.project, source_id=source_id)}
        annotated_frames = keyframes.keys() | load_pose_edit_frames(source.project, source_id)
        laeo_verdicts = [
            (verdict, pair_key)
            for pair_key, row in source.timeline.rows_by_pair.items()
            for verdict in row.verdicts.values()
            if verdict.answer == Answer.YES and not source.identities.is_split_screen
        ]
        for frame_index in map(int, source.predictions.list_frames()):
            partners = {
                identity_id: (partner_id, "verdict")
                for verdict, pair_key in laeo_verdicts
                if verdict.first_frame <= frame_index <= verdict.last_frame
                for identity_id, partner_id in (pair_key, pair_key[::-1])
            }
            is_exported = not keyframes or frame_index in annotated_frames or partners
            if is_exported and (raw_scene := source.predictions.load_scene(frame_index)):
                keyframe = keyframes.get(frame_index)
                yield from _iter_scene_poses(source, mesh, raw_scene, keyframe, partners)


def _match_keyframe(
    source: SourceIntervals, raw_scene: Scene, keyframe: Keyframe
) -> tuple[dict[int, str], PartnerMap]:
    """Return the dataset's person id of each head, and the partners in its LAEO labels."""
    matches = KeyframeMatches(keyframe, source.corrections, raw_scene)
    partners: PartnerMap = {}
    for pair in matches.build_pairs().values():
        if pair.is_trainable:
            a, b = (head.track for head in pair.heads if head)
            is_reviewed = load_annotations(source.project, Verdict, label_id=pair.id)
            basis = "verdict" if is_reviewed else "imported"
            partners |= {a: (b, basis), b: (a, basis)}
    names = {match.head.track: str(key) for key, match in matches.matches.items() if match.head}
    return names, partners


def _iter_scene_poses(
    source: SourceIntervals,
    mesh: HeadMesh,
    raw_scene: Scene,
    keyframe: Keyframe | None,
    partners: PartnerMap,
) -> Iterator[ExportedPose]:
    corrections, scene = source.corrections, source.corrections.correct_scene(raw_scene)
    names = {head.track: source.identities.get_name(head.track) for head in scene.heads}
    if keyframe:
        names, label_partners = _match_keyframe(source, raw_scene, keyframe)
        partners = partners | label_partners
    imported_poses = load_imported_poses(
        source.project, source.source_record.id, raw_scene.frame, raw_scene.frame
    )
    origins = {
        identity_id: pose.origin
        for identity_id, pose in match_poses_to_tracks(scene, imported_poses).items()
    }
    for head in scene.heads:
        if correction := corrections.find_pose_correction(raw_scene, head.track):
            origins[head.track] = correction.state
    for head in scene.heads:
        partner_id, basis = partners.get(head.track, (None, ""))
        partner, label = scene.get_head(partner_id), None
        if partner and PoseState.UNUSABLE not in map(origins.get, (head.track, partner.track)):
            direction = normalize_vectors(np.subtract(partner.eye, head.eye))
            label = GazeLabel(names.get(partner.track, ""), basis, direction)
        head_scale = source.identities.get_head_scale(head.track)
        pose = get_head_pose(head, head_scale)
        yield ExportedPose(
            source_name=source.source_record.name,
            scene=scene,
            keyframe=(keyframe.video, keyframe.second) if keyframe else None,
            name=names.get(head.track, ""),
            head=head,
            mesh_name=mesh.name,
            head_scale=head_scale,
            origin=origins.get(head.track, "model"),
            pose=pose,
            eyes=pose.transform_points(mesh.get_points("left_eye", "right_eye")),
            label=label,
        )
