import numpy as np
from scipy import sparse

from ladis_core.transfer.least_squares_terms import LeastSquaresTerms


def test_factored_normal_equations_equal_dense_product():
    rng = np.random.default_rng(0)
    rows, corners, basis = (rng.random(shape) * (rng.random(shape) < 0.1) for shape in ((200, 50), (10, 40), (40, 15)))
    interpolation_matrix = np.vstack([np.eye(40), 3 * corners])
    weights = rng.random(200)
    targets = rng.random((200, 3))
    rows[:20, 40:] = 1  # These rows depend on many nodes.
    terms = LeastSquaresTerms(sparse.csr_array(rows), sparse.csr_array(interpolation_matrix))
    dense_matrix = rows @ interpolation_matrix
    expected = (dense_matrix @ basis).T * weights @ (dense_matrix @ basis)
    np.testing.assert_allclose(terms.build_normal_matrix(weights, sparse.csr_array(basis)).toarray(), expected)
    np.testing.assert_allclose(terms.compute_right_hand_side(targets), dense_matrix.T @ targets)
