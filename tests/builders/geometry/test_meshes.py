import numpy as np

from copasg_builders.geometry.meshes import distinct_vertices, faces_by_vertex


def test_equal_vertices_are_welded_in_the_order_of_first_use():
    vertices = np.array([[9, 9, 9], [0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 1, 1e-12]])
    firsts, faces = distinct_vertices(vertices, np.array([[4, 3, 1], [2, 5, 3]]))
    assert firsts.tolist() == [4, 3, 1, 5]
    assert faces.tolist() == [[0, 1, 2], [0, 3, 1]]


def test_each_vertex_lists_its_faces():
    starts, members = faces_by_vertex(np.array([[0, 1, 2], [2, 1, 4]], np.int32), 5)
    assert [part.tolist() for part in np.split(members, starts[1:-1])] == [[0], [0, 1], [0, 1], [], [1]]
