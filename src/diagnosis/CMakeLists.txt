culprit_layer(diagnosis)
