// Package e2e runs the generated pipelines under act and gitlab-ci-local, with a
// real engine and state on a local S3 server. Its tests need the build tag
// "pipelines".
package e2e
