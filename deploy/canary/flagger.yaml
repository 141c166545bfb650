# docs/reference/releases.md explains it. Fill in RELEASE and VIEWER_TOKEN for each deployment, as with envsubst.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: support
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: support}
  service:
    port: 8080
  analysis:
    interval: 5m
    threshold: 5
    stepWeights: [5, 20]
    maxWeight: 20
    # A session must stay with one version. The second cookie needs Flagger 1.41 and the Gateway API.
    sessionAffinity:
      cookieName: support-canary
      primaryCookieName: support-primary
    # A webhook can send no header, so the token is the address's password. Flagger reads only the status.
    # "continue" is a 409 from both: the canary keeps its traffic, and no check counts as failed.
    webhooks:
      - name: casemill says roll back
        type: rollback
        url: "http://casemill:${VIEWER_TOKEN}@casemill.casemill.svc:4318/v1/releases/${RELEASE}/verdict/roll_back"
        timeout: 60s
      - name: casemill says promote
        type: confirm-promotion
        url: "http://casemill:${VIEWER_TOKEN}@casemill.casemill.svc:4318/v1/releases/${RELEASE}/verdict/promote"
        timeout: 60s
