"""Plays a video's audio stream, synchronized to a VideoPlayer."""

from typing import Any

from PySide6.QtCore import QLoggingCategory, QObject, QUrl, Signal

from eyeline_app.workers.video_player import VideoPlayer

MAX_DRIFT_S = 0.15


class AudioPlayer(QObject):
    unavailable = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._media_player: Any = None
        self._video_player: VideoPlayer | None = None
        self._muted = False

    def set_player(self, player: VideoPlayer | None) -> None:
        if self._media_player:
            self._media_player.setSource(QUrl())
        self._video_player = player if player and player.source.audio_offset_s is not None else None
        if self._video_player and self._ensure_media_player():
            self._media_player.setSource(
                QUrl.fromLocalFile(self._video_player.source.path.absolute())
            )
            self._video_player.changed.connect(self._sync_playback)

    def set_muted(self, muted: bool) -> None:
        self._muted = muted
        self._sync_playback()

    def _ensure_media_player(self) -> bool:
        if not self._media_player:
            QLoggingCategory.setFilterRules("qt.multimedia.*=false")
            try:
                from PySide6.QtMultimedia import QAudioOutput, QMediaPlayer
            except ImportError as error:
                self.unavailable.emit(f"Audio is unavailable: {error}")
                return False
            self._media_player = QMediaPlayer(self)
            self._media_player.setAudioOutput(QAudioOutput(self))
            self._media_player.tracksChanged.connect(
                lambda: self._media_player.setActiveVideoTrack(-1)
            )
        return True

    def _sync_playback(self) -> None:
        player, media_player = self._video_player, self._media_player
        if not (player and player.display_frame and media_player):
            return
        if self._muted or not player.playing:
            if media_player.isPlaying():
                media_player.pause()
            return
        time_s = player.display_frame.frame.time + (player.source.audio_offset_s or 0)
        if media_player.playbackRate() != player.speed:
            media_player.setPlaybackRate(player.speed)
        if abs(media_player.position() / 1000 - time_s) > MAX_DRIFT_S * max(player.speed, 1):
            media_player.setPosition(round(time_s * 1000))
        if not media_player.isPlaying() and time_s * 1000 < media_player.duration():
            media_player.play()
