import os

from copasg_datasets.files import replacing


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as target:
            target.write_bytes(b"graph")
        assert reader.read() == b"graph"
    assert pipe.is_fifo()
