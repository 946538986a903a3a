"""Head meshes from Eyeline's JSON format and from SMPL, SMPL-X or FLAME files."""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix

from eyeline.errors import EyelineError
from eyeline.geometry.head_mesh import HeadMesh, get_embedded_mesh, read_head_mesh
from eyeline.models.safe_pickle import PlaceholderObject, read_pickle

REQUIRED_FIELDS = (
    "v_template",
    "f",
    "shapedirs",
    "posedirs",
    "J_regressor",
    "kintree_table",
    "weights",
)
# By joint count: the model's name, its head joints, and its key in `smplx.vertex_ids`.
BODY_MODELS = {
    24: ("SMPL", [15], "smplh"),
    52: ("SMPL-H", [15], "smplh"),
    55: ("SMPL-X", [15, 22, 23, 24], "smplx"),
    5: ("FLAME", [1, 2, 3, 4], ""),
}
TO_HEAD_FRAME = np.array([1, -1, -1])  # body models have y up and face +z
EYEBALL_RADIUS_M = 0.012


def load_json_mesh(path: Path, _device: str) -> HeadMesh:
    return read_head_mesh(path)


def load_body_model_mesh(path: Path, _device: str) -> HeadMesh:
    stored = read_pickle(path)
    try:
        return _extract_head_mesh(path, {name: _to_array(stored[name]) for name in REQUIRED_FIELDS})
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = f"not laid out as SMPL, SMPL-X or FLAME is ({str(error)[:80]})"
        raise EyelineError(path, cause) from error


def _to_array(value: Any) -> np.ndarray:
    """Convert an array, or the placeholder of a chumpy array or sparse matrix, to NumPy."""
    if not isinstance(value, PlaceholderObject):
        return np.asarray(value)
    state = vars(value)
    if "indptr" in state:
        shape = state.get("_shape") or state["shape"]
        matrix_type = csc_matrix if len(state["indptr"]) == shape[1] + 1 else csr_matrix
        matrix = matrix_type((state["data"], state["indices"], state["indptr"]), shape)
        matrix.check_format()
        return np.asarray(matrix.toarray())
    if "idxs" in state:
        return _to_array(state["a"]).ravel()[state["idxs"]].reshape(state["preferred_shape"])
    return _to_array(state["x"])


def _extract_head_mesh(path: Path, arrays: dict[str, np.ndarray]) -> HeadMesh:
    try:
        from smplx import SMPL
        from smplx.utils import Struct
        from smplx.vertex_ids import vertex_ids
    except ImportError as error:
        raise EyelineError(path, "a body model requires smplx, the `smpl` extra") from error
    name, joints, key = BODY_MODELS[arrays["weights"].shape[1]]
    # smplx's other classes unpickle the file themselves; in the rest pose, SMPL is equivalent.
    with redirect_stdout(io.StringIO()):
        model = SMPL("", data_struct=Struct(**arrays))
    body = model.forward_shape().vertices[0].detach().double().numpy() * TO_HEAD_FRAME
    if key:
        eyes = body[[vertex_ids[key][eye] for eye in ("leye", "reye")]]
    else:
        eyes = model.J_regressor.numpy()[3:] @ body - (0, 0, EYEBALL_RADIUS_M)
    body, eyes = body - eyes.mean(axis=0), eyes - eyes.mean(axis=0)
    is_head_vertex = model.lbs_weights.numpy()[:, joints].sum(axis=1) > 0.5
    # Trim the neck, which is long in FLAME.
    is_head_vertex &= body[:, 1] < 1.15 * get_embedded_mesh().vertices[:, 1].max()
    vertex_indices, triangles = np.unique(
        model.faces[is_head_vertex[model.faces].all(axis=1)], return_inverse=True
    )
    mesh = replace(
        get_embedded_mesh(),
        vertices=body[vertex_indices],
        triangles=triangles.reshape(-1, 3),
        name=name,
    )
    if not (0.04 < eyes[0, 0] - eyes[1, 0] < 0.09 and 0.1 < mesh.vertices[:, 2].max() < 0.3):
        raise ValueError("the head is not in metres, upright and facing +z")
    points = mesh.transfer_points(get_embedded_mesh().points)
    points[[mesh.names.index(eye) for eye in ("left_eye", "right_eye")]] = eyes
    return replace(mesh, points=points, smpl=body if key == "smplh" else None)
