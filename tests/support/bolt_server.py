"""ArcadeDB as a Bolt server on loopback: `python tests/support/bolt_server.py FOLDER PORT HTTP_PORT PASSWORD`."""

import sys

from arcadedb import ArcadeDBServer

if __name__ == "__main__":
    folder, port, http_port, password = sys.argv[1:]
    config = {
        "host": "127.0.0.1",
        "http_port": int(http_port),
        "server_plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
        "bolt_host": "127.0.0.1",
        "bolt_port": int(port),
        "bolt_defaultDatabase": "scenes",
        "support_autoRegister": False,
        "serverMetrics": False,
        "serverMetrics_otlp_enabled": False,
        "opencypher_loadCsv_allowRemoteUrls": False,
    }
    # The quick compiler alone saves more time than a short run could win back.
    jvm = {"heap_size": "1g", "jvm_args": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    with ArcadeDBServer(folder, password, config, jvm) as server:
        server.create_database("scenes")
        print("ready", flush=True)
        sys.stdin.read()
