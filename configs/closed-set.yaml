# small-data for labels that repeat, such as the steps of a procedure: it may also answer with a training sentence.
# Its runs and exports hold those sentences word for word.
base: small-data
memory: {}
decoding: {recall: true}
