# Three ways to compare the same feature set, fused by their scores and by their decisions.
extends: quick
ratios: [100]
images: [ri]
fusion: {matchers: [cosine, euclidean, nearest]}
methods: [score-sum, score-logistic, vote-majority]
