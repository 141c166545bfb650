# For Argo Rollouts 1.8 or later. docs/reference/releases.md explains it. In the Rollout, after a setWeight step:
#
#   - analysis:
#       templates: [{templateName: casemill}]
#       args: [{name: release, value: support-v7}]
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: casemill
spec:
  args:
    - name: release
    - name: token # of the viewer role
      valueFrom:
        secretKeyRef: {name: casemill, key: token}
  metrics:
    - name: verdict
      interval: 15m
      count: 96
      successCondition: result.verdict == "promote"
      failureCondition: result.verdict == "roll_back"
      # "continue" meets neither condition, so it is inconclusive. A day of that pauses the rollout.
      inconclusiveLimit: 96
      failureLimit: 0
      # Without this, a day that ended undecided would count as a success.
      consecutiveSuccessLimit: 1
      provider:
        web:
          url: "http://casemill.casemill.svc:4318/v1/releases/{{args.release}}/verdict"
          timeoutSeconds: 60
          headers:
            - key: Authorization
              value: "Bearer {{args.token}}"
          jsonPath: "{$}"
