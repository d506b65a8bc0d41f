"""The encoder process: the hops of some cameras in, their events out."""

from streamer.analysis.analyzer import Analyzer
from streamer.live.stage import Stage, read_model
from streamer.live.wire import Analyzed, Captured, Plan, Sender
from streamer.tasks.model import Model
from streamer.video.hops import Break, Footage, Hop


class Encoder(Stage):
    def begin(self) -> None:
        self._outbox = Sender(self.supervisor, backlog=10_000)
        self._models: dict[str, Model] = {}
        self._analyzers: dict[str, tuple[list[str], Analyzer]] = {}

    def follow(self, plan: Plan) -> None:
        """Cameras whose models stay the same carry on undisturbed."""
        fresh = {
            key: read_model(key, file)
            for key, file in plan.models.items()
            if key not in self._models
        }
        Analyzer(list(fresh.values()), "").warm_up()
        self._models = {key: (self._models | fresh)[key] for key in plan.models}
        for camera, (keys, _) in list(self._analyzers.items()):
            if plan.cameras.get(camera) != keys:
                self._push(self._analyzers.pop(camera)[1], Break(), is_live=False)
        for camera, keys in plan.cameras.items():
            if camera not in self._analyzers:
                self._analyzers[camera] = (
                    keys,
                    Analyzer([self._models[key] for key in keys], camera),
                )

    def handle(self, message: Captured) -> None:
        if message.camera not in self._analyzers or message.is_stale:
            return
        footage, analyzer = message.footage, self._analyzers[message.camera][1]
        if isinstance(footage, Hop):
            if not analyzer.can_use(footage):
                return
            if not analyzer.continues_with(footage):
                self._push(analyzer, Break(), message.is_live)
        self._push(analyzer, footage, message.is_live)

    def _push(self, analyzer: Analyzer, footage: Footage, is_live: bool) -> None:
        before = analyzer.latest
        events = analyzer.push(footage)
        window = analyzer.latest
        if window is None or window == before:
            if events:
                self._outbox.send(Analyzed(analyzer.source, events))
        else:
            arrived = window[2] if is_live else None
            self._outbox.send(Analyzed(analyzer.source, events, window[:2], arrived))

    def finish(self) -> None:
        self.follow(Plan({}, {}, {}))
        self._outbox.close()
