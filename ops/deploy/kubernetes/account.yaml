# What a cloud's role for the bucket is given to. Its token is mounted by the cloud, and opens nothing in Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backlot
  # EKS Pod Identity needs nothing here. IAM roles for service accounts need:
  # annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/backlot"}
automountServiceAccountToken: false
