"""The SQL schema of a project file, and its migrations."""

APPLICATION_ID = int.from_bytes(b"EYEL")

_ANNOTATION_COLUMNS = """
    id TEXT PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources,
    reviewer TEXT NOT NULL, made_at TEXT NOT NULL, how TEXT NOT NULL"""

_VERDICT_COLUMNS = f"""{_ANNOTATION_COLUMNS},
    first_frame INTEGER NOT NULL, last_frame INTEGER NOT NULL,
    start_s REAL NOT NULL, end_s REAL NOT NULL,
    answer TEXT NOT NULL CHECK (answer IN ('yes', 'no', 'unsure')),
    anchors TEXT NOT NULL, people TEXT NOT NULL"""

INITIAL_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,  -- relative to the project's directory
    fingerprint TEXT NOT NULL,  -- empty while it is being recorded
    length INTEGER NOT NULL  -- frame count; from the header until the source is first opened
);
CREATE INDEX sources_by_content ON sources (fingerprint);
CREATE TABLE frame_indexes (source INTEGER PRIMARY KEY REFERENCES sources, arrays BLOB NOT NULL);
CREATE TABLE state (name TEXT PRIMARY KEY, value);  -- settings and the window's position

-- Predictions, which a new analysis replaces.
CREATE TABLE analyses (
    source INTEGER PRIMARY KEY REFERENCES sources,
    model TEXT NOT NULL,
    settings TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, focal REAL NOT NULL,
    epoch INTEGER NOT NULL,  -- the generation; incremented when results are invalidated
    done INTEGER NOT NULL DEFAULT 0  -- frames
);
CREATE TABLE frames (
    source INTEGER REFERENCES analyses, frame INTEGER,
    time_s REAL NOT NULL,
    cut INTEGER NOT NULL,
    PRIMARY KEY (source, frame)
) WITHOUT ROWID;
CREATE TABLE heads (
    source INTEGER, frame INTEGER, track INTEGER,
    x1 REAL, y1 REAL, x2 REAL, y2 REAL, score REAL,
    eye_x REAL, eye_y REAL, eye_z REAL,
    head_x REAL, head_y REAL, head_z REAL,
    gaze_x REAL, gaze_y REAL, gaze_z REAL, gaze_sigma_deg REAL,
    target_x REAL, target_y REAL, target_inside REAL,
    looks_at,
    up_x REAL, up_y REAL, up_z REAL, fit_error REAL,
    PRIMARY KEY (source, frame, track)
) WITHOUT ROWID;
CREATE INDEX heads_by_track ON heads (source, track, frame);
CREATE TABLE pairs (
    source INTEGER, frame INTEGER, track_a INTEGER, track_b INTEGER,
    laeo REAL NOT NULL,
    PRIMARY KEY (source, frame, track_a, track_b)
) WITHOUT ROWID;

-- Imported labels, which never change. Their boxes are normalized to the frame size.
CREATE TABLE keyframes (
    id INTEGER PRIMARY KEY,
    video TEXT NOT NULL, second INTEGER NOT NULL,
    source INTEGER REFERENCES sources,
    time_s REAL,  -- in the source; NULL is its middle
    frame INTEGER,  -- NULL until it is analysed, and -1 if the source has no such frame
    UNIQUE (video, second)
);
CREATE INDEX keyframes_by_source ON keyframes (source, frame);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    keyframe INTEGER NOT NULL REFERENCES keyframes,
    person_a INTEGER NOT NULL, person_b INTEGER NOT NULL,
    answer TEXT NOT NULL,
    origin TEXT NOT NULL, number INTEGER NOT NULL  -- the file name and the row number in it
);
CREATE UNIQUE INDEX labels_by_pair
    ON labels (keyframe, min(person_a, person_b), max(person_a, person_b));
CREATE TABLE bodies (
    video TEXT, second INTEGER, person INTEGER, x1 REAL, y1 REAL, x2 REAL, y2 REAL,
    PRIMARY KEY (video, second, person)
) WITHOUT ROWID;
CREATE TABLE given_heads (
    video TEXT, second INTEGER, x1 REAL, y1 REAL, x2 REAL, y2 REAL,
    PRIMARY KEY (video, second, x1, y1, x2, y2)
) WITHOUT ROWID;

-- Annotations, which identify heads by box and never by track id.
CREATE TABLE verdicts ({_VERDICT_COLUMNS}, label INTEGER UNIQUE REFERENCES labels);
CREATE INDEX verdicts_by_source ON verdicts (source, first_frame);
CREATE TABLE people ({_ANNOTATION_COLUMNS},
    number INTEGER NOT NULL, name TEXT NOT NULL, size REAL NOT NULL
);
CREATE TABLE claims ({_ANNOTATION_COLUMNS}, person INTEGER NOT NULL, anchors TEXT NOT NULL);
CREATE TABLE added_heads ({_ANNOTATION_COLUMNS},
    frame INTEGER NOT NULL, box TEXT NOT NULL, last_frame INTEGER
);
CREATE TABLE choices ({_ANNOTATION_COLUMNS},
    frame INTEGER NOT NULL, box TEXT NOT NULL, keyframe INTEGER NOT NULL, person INTEGER NOT NULL
);
CREATE INDEX choices_by_keyframe ON choices (keyframe);
CREATE TABLE fixes ({_ANNOTATION_COLUMNS},
    frame INTEGER NOT NULL, box TEXT NOT NULL,
    state TEXT NOT NULL, eye TEXT NOT NULL, rotation TEXT NOT NULL
);
CREATE INDEX fixes_by_source ON fixes (source);
CREATE TABLE lenses ({_ANNOTATION_COLUMNS}, field_of_view REAL NOT NULL);
CREATE INDEX lenses_by_source ON lenses (source);
CREATE TABLE journal (
    made_at TEXT NOT NULL, reviewer TEXT NOT NULL, action TEXT NOT NULL,
    added TEXT NOT NULL,  -- JSON ids
    removed TEXT NOT NULL  -- JSON records
);

-- The review queue, derived from the tables above, and the frame ranges that await a refresh.
CREATE TABLE items (
    id INTEGER PRIMARY KEY,  -- a label's id, or a negative hash
    video TEXT NOT NULL,
    record TEXT NOT NULL,  -- the id that its verdict has or would have
    source INTEGER,  -- NULL while its video or boxes are missing
    reasons INTEGER NOT NULL DEFAULT 0, suspicion REAL NOT NULL DEFAULT 0,
    laeo REAL, frame INTEGER,  -- NULL until it is analysed
    stretch TEXT  -- JSON, unless it is a label
);
CREATE INDEX items_by_source ON items (source);
CREATE INDEX items_by_video ON items (video);
CREATE TABLE stale (source INTEGER NOT NULL, first_frame INTEGER, last_frame INTEGER);
"""

# What each later version adds. A new project goes through them as well.
MIGRATIONS = [
    f"""
-- Imported head poses (imported_poses.py).
CREATE TABLE given_fits (
    source INTEGER, frame INTEGER, box TEXT,
    eye TEXT NOT NULL, rotation TEXT NOT NULL, error REAL NOT NULL, origin TEXT NOT NULL,
    PRIMARY KEY (source, frame, box)
) WITHOUT ROWID;
-- The heads of imported tracks, in pixels.
CREATE TABLE given_boxes (
    source INTEGER, frame INTEGER, x1 REAL, y1 REAL, x2 REAL, y2 REAL, person INTEGER,
    PRIMARY KEY (source, frame, x1, y1, x2, y2)
) WITHOUT ROWID;
-- Further annotations.
CREATE TABLE opinions ({_VERDICT_COLUMNS}, label INTEGER REFERENCES labels);
CREATE INDEX opinions_by_label ON opinions (label, source);
CREATE TABLE decisions ({_VERDICT_COLUMNS}, label INTEGER UNIQUE REFERENCES labels);
CREATE TABLE split_screens ({_ANNOTATION_COLUMNS});
""",
]
SCHEMA_VERSION = 1 + len(MIGRATIONS)
