# See docs/guides/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml, autoscaler.yaml]
images:
  - {name: handrail, newName: registry.example.com/handrail, newTag: "1"}
configMapGenerator:
  - name: handrail-policy
    files: [policy.yaml]
    # With a fixed name, running pods reload the policy. With a hashed one, every change would replace them.
    options: {disableNameSuffixHash: true}
