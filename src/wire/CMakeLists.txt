culprit_layer(wire)
