"""What writes into an installation: a topic of librdkafka's mock broker, and a client."""

import contextlib
import itertools
import json
import threading

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.cluster import eventually


class Topic:
    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        found = self.producer.list_topics("events", timeout=30)
        (broker,) = found.brokers.values()
        self.address, self.sent = f"{broker.host}:{broker.port}", 0
        self.partitions = [TopicPartition("events", n) for n in found.topics["events"].partitions]

    @property
    def tables(self):
        """With a view that writes to a table, and one that has a table of its own."""
        return f"""
        CREATE DATABASE feed;
        CREATE TABLE feed.events (n UInt32) ENGINE = MergeTree ORDER BY n;
        CREATE TABLE feed.`q $(NAME)/'` (n UInt32)
        ENGINE = Kafka('{self.address}', 'events', 'shop', 'JSONEachRow')
        SETTINGS kafka_flush_interval_ms = 500;
        CREATE MATERIALIZED VIEW feed.fill TO feed.events AS SELECT n FROM feed.`q $(NAME)/'`;
        CREATE MATERIALIZED VIEW feed.own ENGINE = MergeTree ORDER BY n
        AS SELECT n FROM feed.`q $(NAME)/'`
        """

    def send(self, count):
        for n in range(self.sent, self.sent + count):
            self.producer.produce("events", json.dumps({"n": n}))
        self.sent += count
        assert self.producer.flush(30) == 0

    def taken(self):
        """How many messages the tables' consumer group has committed."""
        settings = {"bootstrap.servers": self.address, "group.id": "shop", "log_level": 0}
        with contextlib.closing(Consumer(settings)) as consumer:
            return sum(max(one.offset, 0) for one in consumer.committed(self.partitions, 30))

    def await_taken(self):
        eventually(lambda: self.taken() == self.sent, 120)


def events(house, table="events"):
    return set(map(int, house.sql(f"SELECT n FROM feed.{table}").split()))


class Writer:
    """Keeps its connection for as long as that works, as a pool does."""

    def __init__(self, house, table):
        self.house, self.table, self.numbers = house, table, itertools.count(1_000_000)
        self.acknowledged, self.refused, self.done = set(), 0, threading.Event()

    def _write(self):
        while not self.done.wait(0.2):
            away = (OSError, ValueError, IndexError)  # the last, while no pod is ready
            with contextlib.suppress(*away), self.house.session() as passes:
                for n in self.numbers:
                    if not passes(f"INSERT INTO {self.table} (id) VALUES ({n})"):
                        self.refused += 1
                        break
                    self.acknowledged.add(n)
                    if self.done.wait(0.2):
                        break

    @contextlib.contextmanager
    def writing(self):
        thread = threading.Thread(target=self._write)
        thread.start()
        try:
            eventually(lambda: self.acknowledged)
            yield self
        finally:
            self.done.set()
            thread.join()
