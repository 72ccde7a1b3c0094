"""Infer specialties for cases that have no `specialty`, by clustering their text."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

_SVD_DIMENSIONS = 64
_MIN_DOCUMENT_FREQUENCY = 5  # A cluster's name is public, so it may use only words that many patients share.


def cluster_texts(texts: Sequence[str], cluster_count: int) -> dict[str, list[int]]:
    """Cluster `texts`, one for each patient, with k-means on their latent semantic vectors.

    Twice `cluster_count` clusters are fitted, and the largest is skipped: it collects the texts with no distinct topic.

    Returns:
        The indices into `texts` of up to `cluster_count` clusters, largest first. Each key is the cluster's two most
        distinctive words. The result is empty if there are too few texts or shared words.
    """
    vectorizer = TfidfVectorizer(
        stop_words="english",
        token_pattern=r"\b[a-z]{4,25}\b",
        min_df=_MIN_DOCUMENT_FREQUENCY,
        max_df=0.3,
        sublinear_tf=True,
    )
    try:
        weights = vectorizer.fit_transform(texts)  # (texts, words)
    except ValueError:  # No word reaches `min_df`.
        return {}
    if min(weights.shape) <= 2 * cluster_count:
        return {}
    svd = TruncatedSVD(min(_SVD_DIMENSIONS, min(weights.shape) - 1), random_state=0)
    labels = KMeans(2 * cluster_count, n_init=3, random_state=0).fit_predict(normalize(svd.fit_transform(weights)))
    index_groups = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)
    vocabulary, corpus_mean = vectorizer.get_feature_names_out(), np.asarray(weights.mean(axis=0))[0]
    clusters = {}
    for indices in index_groups[1 : cluster_count + 1]:
        distinctive_words = np.argsort(corpus_mean - np.asarray(weights[indices].mean(axis=0))[0])[:2]
        clusters["-".join(vocabulary[distinctive_words])] = indices.tolist()
    return clusters
