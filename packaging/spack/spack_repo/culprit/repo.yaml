repo:
  namespace: culprit
  api: v2.0
