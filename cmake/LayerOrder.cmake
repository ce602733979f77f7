# The folders of src/, lowest first. Each may use only those before it.
set(CULPRIT_LAYERS
  base diagnosis wire cluster runtime symbols record trace formats analysis models live store rules
  findings steering solver studies report cli)
