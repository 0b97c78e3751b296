# Two probes of a person make one attempt, whose score is the mean of theirs.
extends: quick
ratios: [100]
protocol: {attempt: 2}
