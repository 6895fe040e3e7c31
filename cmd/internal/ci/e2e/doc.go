// Package e2e runs the generated pipelines under act and gitlab-ci-local, with a
// real engine and state on a local S3 server. Its tests need the build tag
// "pipelines".
//
// What only the real services have is stood in for:
//   - The APIs, what each token may do, GitLab's pipelines for merged results and a
//     deployment's job and source: package apitest, written from their documentation.
//   - The checkout, cache and artifact actions: shell commands.
//   - Reviewers: under act, a step that passes or fails. gitlab-ci-local starts no job
//     behind a manual one that is not given.
//   - The masking of outputs: a step that drops each with a bracket, a brace or the word "prod".
//
// Concurrency and resource groups, permissions, run-name, a second attempt and cancelling
// are only checked by actionlint and GitLab's schema.
package e2e
