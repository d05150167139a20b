# Needs the Secret "tollgate" and an image of your own. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
labels:
  - pairs: {app.kubernetes.io/name: tollgate}
    includeSelectors: true
images:
  - {name: tollgate, newName: tollgate, newTag: dev}
configMapGenerator:
  - name: tollgate-policy
    files: [policy.yaml]
    # Under a fixed name, an edit reaches the running pods instead of replacing them.
    options: {disableNameSuffixHash: true}
