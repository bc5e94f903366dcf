"""Time the server: one sentence, then 20 clients at once beside the command line.

    python benchmarks/serve.py INPUT [OPTION...]

Each client posts one unit a request. Options, such as --fast, go to both commands. The command
line explains its marks too, and its start-up is not counted. Exits with 1 if a target is missed.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException

import psutil

from cged.formats.inputs import read_units

SENTENCE = "我昨天在书店买了一个很有意思书。"
CGED = [sys.executable, "-m", "cged"]
CLIENT_COUNT = 20
ROUND_COUNT = 3
MAX_LATENCY = 0.05  # seconds
MIN_THROUGHPUT_RATIO = 0.7  # of the command line's throughput
MAX_MEMORY_RATIO = 1.1  # of memory, from the first round to the last


def run_client(port: int, texts: Sequence[str]) -> list[float]:
    """The seconds that each answered request took."""
    connection, latencies = HTTPConnection("127.0.0.1", port, timeout=120), []
    for text in texts:
        start_time = time.perf_counter()
        try:
            connection.request("POST", "/api/v1/diagnose", json.dumps({"text": text}).encode())
            if json.load(connection.getresponse())["results"][0]["text"] == text:
                latencies.append(time.perf_counter() - start_time)
        except OSError, HTTPException, ValueError, KeyError:
            connection.close()
    connection.close()
    return latencies


def time_command(*arguments: str) -> float:
    start_time = time.perf_counter()
    command = [*CGED, "diagnose", *arguments, "--format", "text"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start_time


def read_port(server: subprocess.Popen[str]) -> int:
    for line in server.stderr or ():
        if match := re.search(r"serving on http://127.0.0.1:(\d+)", line):
            return int(match[1])
        print(line, end="", file=sys.stderr)
    sys.exit("the server did not start")


def main(source: str, *options: str) -> None:
    texts = [unit.text for unit in read_units(source)]
    startup_seconds = min(time_command("--text", SENTENCE, *options) for _ in range(2))
    command_rate = len(texts) / (time_command(source, *options) - startup_seconds)
    print(f"command line  {command_rate:7.1f} units/s", flush=True)
    rates, megabytes, error_count = [], [], 0
    command = [*CGED, "serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = read_port(server)
            # Each differs, so that no cache can answer.
            sentences = [SENTENCE.replace("昨天", f"{day}号") for day in range(1, 32)]
            latency = statistics.median(run_client(port, sentences))
            print(f"one sentence  {1000 * latency:7.1f} ms", flush=True)
            for _ in range(ROUND_COUNT):
                shards = [texts[first::CLIENT_COUNT] for first in range(CLIENT_COUNT)]
                start_time = time.perf_counter()
                with ThreadPoolExecutor(CLIENT_COUNT) as pool:
                    reply_count = sum(map(len, pool.map(run_client, [port] * CLIENT_COUNT, shards)))
                rates.append(reply_count / (time.perf_counter() - start_time))
                megabytes.append(psutil.Process(server.pid).memory_info().rss / 2**20)
                error_count += len(texts) - reply_count
                print(f"{CLIENT_COUNT} clients    {rates[-1]:7.1f} units/s{megabytes[-1]:7.0f} MB")
        finally:
            server.terminate()
    ratio, growth = statistics.median(rates) / command_rate, megabytes[-1] / megabytes[0]
    print(f"{ratio:.0%} of the command line, {error_count} errors, memory {growth - 1:+.1%}")
    if (
        latency >= MAX_LATENCY
        or ratio < MIN_THROUGHPUT_RATIO
        or error_count
        or growth > MAX_MEMORY_RATIO
    ):
        sys.exit("a target is missed")


if __name__ == "__main__":
    main(*sys.argv[1:])
