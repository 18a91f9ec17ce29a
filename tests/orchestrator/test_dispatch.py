"""The recovery loop, on a scripted executor and a clock that only polls advance."""

from collections import deque
from types import SimpleNamespace

import pytest

from scenedex.dispatch import loop
from scenedex.dispatch.executor import Interruption
from scenedex.dispatch.loop import CrashError, Dispatcher, Task, Timeouts
from scenedex.progress import Watcher
from scenedex_storage.errors import CancelledError, NotFoundError, RefusedError, UnavailableError
from scenedex_storage.format import records
from scenedex_storage.format.objects import Address
from scenedex_workers.extract.pretrained import Network
from scenedex_workers.tasks.messages import Identify
from scenedex_workers.tasks.running import Failure

CRASHED, EXPIRED, LOST = Interruption.CRASHED, Interruption.LEASE_EXPIRED, Interruption.LOST


class Scripted:
    """Each poll takes a second, and gives the script's next step: a list of (which send, its outcome)."""

    def __init__(self):
        self.now, self.capacity, self.workers = 0, 1, {"one", "two"}
        self.script, self.tickets, self.sent = deque(), [], []
        self.sent_by_poll, self.rested, self.seconds_to_send = [], set(), 0

    def play(self, *steps):
        self.script.extend(steps)

    def slots(self, queue):
        return self.capacity

    def send(self, ticket, queue, kind, text):
        assert (queue, kind) == ("ingest", "Identify")
        assert ticket not in self.tickets
        self.tickets.append(ticket)
        self.now += self.seconds_to_send
        self.sent.append(records.load(text, Identify).name)

    def poll(self, wait):
        assert self.script, "the dispatcher still waits after the script has ended"
        self.now += 1
        self.sent_by_poll.append(len(self.sent))
        return [(self.tickets[send], outcome) for send, outcome in self.script.popleft()]

    def avoid(self, worker, queue):
        self.workers.discard(worker)
        return bool(self.workers)

    def rest(self, worker):
        self.rested.add(worker)


class Listening(Watcher):
    def __init__(self):
        super().__init__()
        self.shown, self.counts = [], []

    def show(self, message):
        self.shown.append(message)

    def progress(self, stage, done, total):
        self.counts.append((done, total))


def request(name):
    return Identify(Address("nowhere", "none"), name)


def reply(name):
    return records.dump((Network(name, None, "weights"), None))


def failure(kind, worker=""):
    return records.dump((None, Failure(kind.__name__, "the cause", worker)))


def gather(dispatcher, names):
    return "".join(each.name for each in dispatcher.gather("Working", map(request, names)))


def add(dispatcher, names, **options):
    """Queue a task for each name. The list that is returned gets each reply's name, and each error."""
    ended = []
    for name in names:
        dispatcher.add(Task(request(name), lambda network: ended.append(network.name), ended.append, **options))
    return ended


@pytest.fixture
def executor(monkeypatch):
    scripted = Scripted()
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: scripted.now))
    return scripted


@pytest.fixture
def dispatcher(executor):
    return Dispatcher(executor, Listening())


@pytest.mark.parametrize(("slots", "window"), [(0, 3), (1, 3), (4, 9)])
def test_the_window_is_twice_the_slots_and_one_more(dispatcher, executor, slots, window):
    executor.capacity = slots
    executor.play([], [(0, reply("a"))])
    add(dispatcher, "abcdefghijkl")
    dispatcher.step()
    assert len(executor.sent) == window
    dispatcher.step()
    assert len(executor.sent) == window + 1


def test_submit_waits_only_while_the_window_is_full(dispatcher, executor):
    executor.play([], [(1, reply("b"))])
    for name in "abcd":
        dispatcher.submit(Task(request(name), lambda _: None))
    assert executor.sent_by_poll == [3, 3]
    assert executor.sent == list("abcd")


def test_replies_come_in_the_order_of_their_requests(dispatcher, executor):
    executor.play([(2, reply("c"))], [(3, reply("d")), (0, reply("a"))], [(1, reply("b"))])
    assert gather(dispatcher, "abcd") == "abcd"
    assert dispatcher.watcher.counts == [(done, 4) for done in range(5)]


@pytest.mark.parametrize("interruption", Interruption)
def test_an_interrupted_task_is_sent_again_before_those_that_wait(dispatcher, executor, interruption):
    executor.play([(1, interruption)], [(0, reply("a")), (2, reply("c")), (3, reply("b"))], [(4, reply("d"))])
    assert gather(dispatcher, "abcd") == "abcd"
    assert executor.sent == list("abcbd")


@pytest.mark.parametrize("order", [(0, 2), (2, 0)])
def test_of_two_replies_to_one_task_only_the_first_counts(dispatcher, executor, order):
    executor.play([(0, EXPIRED)], [(order[0], reply("first"))], [(order[1], reply("late"))], [(1, reply("b"))])
    ended = add(dispatcher, "ab")
    dispatcher.drain()
    assert ended == ["first", "b"]


def test_a_late_reply_spares_a_task_from_being_sent_again(dispatcher, executor):
    executor.play([(0, LOST), (0, reply("a"))])
    assert gather(dispatcher, "a") == "a"
    assert executor.sent == ["a"]


def test_an_interruption_of_an_earlier_attempt_is_ignored(dispatcher, executor):
    executor.play([(0, EXPIRED)], [(0, CRASHED)], [(1, reply("a"))])
    assert gather(dispatcher, "a") == "a"
    assert executor.sent == ["a", "a"]


@pytest.mark.parametrize(("interruption", "attempts"), [(CRASHED, 3), (EXPIRED, 6)])
def test_a_task_that_keeps_ending_its_worker_fails_alone(dispatcher, executor, interruption, attempts):
    executor.play([(0, reply("a"))], *([(1 + attempt, interruption)] for attempt in range(attempts)))
    ended = add(dispatcher, "ab")
    dispatcher.drain()
    name, error = ended
    assert (name, executor.sent) == ("a", ["a"] + ["b"] * attempts)
    assert isinstance(error, CrashError)
    assert str(error) == f"the identify task failed each time: {interruption.value}"


def test_a_lost_task_is_never_blamed(dispatcher, executor):
    executor.play(*([(attempt, LOST)] for attempt in range(100)), [(100, reply("a"))])
    ended = add(dispatcher, "a", split=lambda: pytest.fail("split"))
    dispatcher.drain()
    assert ended == ["a"]


@pytest.mark.parametrize("interruptions", [[CRASHED], [EXPIRED, EXPIRED]])
def test_a_crash_or_two_expired_leases_split_a_task(dispatcher, executor, interruptions):
    def split():
        for name in "ab":
            dispatcher.add(Task(request(name), lambda network: ended.append(network.name)))
        return True

    attempts = len(interruptions)
    executor.play(*([each] for each in enumerate(interruptions)))
    executor.play([(0, reply("whole")), (attempts, reply("a")), (attempts + 1, reply("b"))])
    ended = add(dispatcher, ["whole"], split=split)
    dispatcher.drain()
    assert executor.sent == ["whole"] * attempts + ["a", "b"]
    assert ended == ["a", "b"]


@pytest.mark.parametrize("slots", [1, 2])
def test_forty_crashes_in_a_row_for_each_slot_end_the_run(dispatcher, executor, slots):
    executor.capacity = slots
    executor.play(*([(send, CRASHED)] for send in range(40 * slots)))
    add(dispatcher, "a" * 100)
    with pytest.raises(CrashError, match="enough memory"):
        dispatcher.drain()
    assert not executor.script


def test_crashes_between_replies_do_not_end_the_run(dispatcher, executor):
    for send in range(0, 100, 2):
        executor.play([(send, CRASHED)], [(send + 1, reply("a"))])
        assert gather(dispatcher, "a") == "a"


def test_a_worker_s_error_is_raised_as_its_own_kind_and_the_rest_are_abandoned(dispatcher, executor):
    executor.play([(0, failure(NotFoundError))])
    with pytest.raises(NotFoundError, match=r"^the cause$"):
        gather(dispatcher, "abc")
    executor.play([(1, failure(NotFoundError)), (3, reply("d"))])
    assert gather(dispatcher, "d") == "d"


def test_an_outage_at_a_worker_is_waited_out(dispatcher, executor):
    executor.play(*([(send, failure(UnavailableError, "one"))] for send in range(10)), [(10, reply("a"))])
    assert gather(dispatcher, "a") == "a"
    assert dispatcher.watcher.shown == ["for worker one, the cause; waiting for it"]
    assert (executor.workers, executor.rested) == ({"one", "two"}, {"one"})


def test_a_slow_upload_does_not_count_towards_the_busy_timeout(executor):
    executor.seconds_to_send = 100
    executor.play([], [(0, reply("a"))])
    assert gather(Dispatcher(executor, Listening(), Timeouts(busy=3)), "a") == "a"


@pytest.mark.parametrize("outage", [False, True])
def test_the_busy_timeout_counts_from_the_last_result(executor, outage):
    executor.play([], [], [(0, reply("a"))])
    executor.play(*([(send, failure(UnavailableError))] if outage else [] for send in range(1, 5)))
    with pytest.raises(UnavailableError, match="no ingest worker answered within 3 s"):
        gather(Dispatcher(executor, Listening(), Timeouts(busy=3)), "ab")
    assert executor.now == 7


def test_time_without_tasks_does_not_count_towards_a_timeout(executor):
    dispatcher = Dispatcher(executor, Listening(), Timeouts(busy=3, no_worker=3))
    executor.now, executor.capacity = 100, 0
    executor.play([], [(0, reply("a"))])
    assert gather(dispatcher, "a") == "a"


def test_the_no_worker_timeout_counts_from_when_one_was_last_seen(executor):
    dispatcher = Dispatcher(executor, Listening(), Timeouts(no_worker=3))
    executor.play(*[[]] * 9)
    add(dispatcher, "a")
    for _ in range(5):
        dispatcher.step()
    executor.capacity = 0
    with pytest.raises(UnavailableError, match="no worker is serving the ingest queue"):
        dispatcher.drain()
    assert executor.now == 9


def test_without_a_timeout_a_missing_worker_is_reported_and_waited_for(dispatcher, executor):
    executor.capacity = 0
    executor.play(*[[]] * 1000, [(0, reply("a"))])
    ended = add(dispatcher, "a")
    dispatcher.step()
    assert not dispatcher.watcher.shown
    dispatcher.drain()
    assert ended == ["a"]
    assert "start one with `scenedex worker`" in dispatcher.watcher.shown[0]


def test_a_refusing_worker_is_avoided(dispatcher, executor):
    executor.play([(0, failure(RefusedError, "one"))], [(1, reply("a"))])
    assert gather(dispatcher, "a") == "a"
    assert executor.workers == {"two"}
    assert dispatcher.watcher.shown == ["going on without worker one: the cause"]


def test_a_task_fails_once_every_worker_has_refused(dispatcher, executor):
    executor.play([(0, failure(RefusedError, "one"))], [(1, failure(RefusedError, "two"))])
    with pytest.raises(RefusedError, match="every ingest worker refuses the work; two says: the cause"):
        gather(dispatcher, "a")


def test_cancelling_keeps_what_has_ended_and_sends_nothing_more(dispatcher, executor):
    executor.play([(0, reply("a"))], [(1, reply("b"))])
    ended = add(dispatcher, "abcdef")
    dispatcher.step()
    dispatcher.watcher.cancel()
    with pytest.raises(CancelledError):
        dispatcher.drain()
    assert (ended, executor.sent) == (["a"], list("abcd"))
