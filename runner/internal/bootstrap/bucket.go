package bootstrap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	transport "github.com/aws/smithy-go/transport/http"
)

// patience is how long a new bucket or table may take to appear.
const patience = 5 * time.Minute

// A bucket is what one is to be like.
type bucket struct {
	name                                   string
	versioned, private, tlsOnly, rootOwned bool
	// algorithm is "" for no default encryption.
	algorithm, key string
	tags           map[string]string
	logging        *types.LoggingEnabled
	receivesLogs   bool
}

func stateBucket(s Settings) bucket {
	b := bucket{
		name: s.text("bucket"), tags: s.texts("s3_bucket_tags"),
		versioned: !s.flag("skip_bucket_versioning"), private: !s.flag("skip_bucket_public_access_blocking"),
		tlsOnly: !s.flag("skip_bucket_enforced_tls"), rootOwned: !s.flag("skip_bucket_root_access"),
	}
	if !s.flag("skip_bucket_ssencryption") {
		b.algorithm, b.key = cmp.Or(s.text("bucket_sse_algorithm"), "aws:kms"), s.text("bucket_sse_kms_key_id")
	}
	target := s.text("accesslogging_bucket_name")
	if target == "" {
		return b
	}
	prefix := "TFStateLogs/"
	if _, set := s["accesslogging_target_prefix"]; set {
		prefix = s.text("accesslogging_target_prefix")
	}
	b.logging = &types.LoggingEnabled{TargetBucket: &target, TargetPrefix: &prefix}
	if source := s.text("accesslogging_target_object_partition_date_source"); source != "" {
		b.logging.TargetObjectKeyFormat = &types.TargetObjectKeyFormat{PartitionedPrefix: &types.PartitionedPrefix{PartitionDateSource: types.PartitionDateSource(source)}}
	}
	return b
}

func logBucket(s Settings) bucket {
	b := bucket{
		name: s.text("accesslogging_bucket_name"), tags: s.texts("accesslogging_bucket_tags"),
		private: !s.flag("skip_accesslogging_bucket_public_access_blocking"), tlsOnly: !s.flag("skip_accesslogging_bucket_enforced_tls"),
		receivesLogs: !s.flag("skip_accesslogging_bucket_acl"),
	}
	if !s.flag("skip_accesslogging_bucket_ssencryption") {
		b.algorithm = "AES256" // S3 delivers no logs to a bucket under KMS
	}
	return b
}

func (b bucket) tagSet() (tags []types.Tag) {
	for _, key := range slices.Sorted(maps.Keys(b.tags)) {
		tags = append(tags, types.Tag{Key: &key, Value: aws.String(b.tags[key])})
	}
	return tags
}

// A step gives a new bucket one trait.
type step struct {
	trait string
	do    func(ctx context.Context) error
}

// request makes a step of a call of the SDK.
func request[In, Out any](trait string, call func(context.Context, *In, ...func(*s3.Options)) (*Out, error), input *In) step {
	return step{trait, func(ctx context.Context) error {
		_, err := call(ctx, input)
		return err
	}}
}

func (a *account) steps(b bucket) (steps []step) {
	if yes := aws.Bool(true); b.private {
		steps = append(steps, request("private", a.s3.PutPublicAccessBlock, &s3.PutPublicAccessBlockInput{Bucket: &b.name,
			PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{BlockPublicAcls: yes, BlockPublicPolicy: yes, IgnorePublicAcls: yes, RestrictPublicBuckets: yes}}))
	}
	if b.algorithm != "" {
		steps = append(steps, a.encryption(b))
	}
	if len(b.tags) > 0 {
		tagging := &types.Tagging{TagSet: b.tagSet()} // again, for a store that ignores them in the first request
		steps = append(steps, request("tagged", a.s3.PutBucketTagging, &s3.PutBucketTaggingInput{Bucket: &b.name, Tagging: tagging}))
	}
	if b.receivesLogs {
		steps = append(steps, request("open to S3's log delivery", a.s3.PutBucketAcl, &s3.PutBucketAclInput{Bucket: &b.name, ACL: "log-delivery-write"}))
	}
	if b.logging != nil {
		steps = append(steps, request("logged to "+*b.logging.TargetBucket, a.s3.PutBucketLogging,
			&s3.PutBucketLoggingInput{Bucket: &b.name, BucketLoggingStatus: &types.BucketLoggingStatus{LoggingEnabled: b.logging}}))
	}
	if b.versioned {
		steps = append(steps, request("versioned", a.s3.PutBucketVersioning,
			&s3.PutBucketVersioningInput{Bucket: &b.name, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled}}))
	}
	return append(steps, a.policy(b)...)
}

func (a *account) encryption(b bucket) step {
	rule := &types.ServerSideEncryptionByDefault{SSEAlgorithm: types.ServerSideEncryption(b.algorithm)}
	trait := "encrypted with " + b.algorithm
	switch {
	case b.algorithm == "AES256":
	case b.key != "":
		rule.KMSMasterKeyID, trait = &b.key, "encrypted with the KMS key "+b.key
	case a.id != "":
		rule.KMSMasterKeyID = aws.String(fmt.Sprintf("arn:%s:kms:%s:%s:alias/aws/s3", a.partition, a.region, a.id))
	}
	return request(trait, a.s3.PutBucketEncryption, &s3.PutBucketEncryptionInput{Bucket: &b.name,
		ServerSideEncryptionConfiguration: &types.ServerSideEncryptionConfiguration{Rules: []types.ServerSideEncryptionRule{{ApplyServerSideEncryptionByDefault: rule}}}})
}

// policy names its statements as Terragrunt does, which would otherwise ask to add them.
func (a *account) policy(b bucket) []step {
	type object = map[string]any
	name := "arn:" + a.partition + ":s3:::" + b.name
	resources := []string{name, name + "/*"}
	var statements []object
	var trait string
	if b.rootOwned && a.id != "" {
		trait = "open to the account's root"
		statements = append(statements, object{"Sid": "RootAccess", "Effect": "Allow", "Action": "s3:*", "Resource": resources,
			"Principal": object{"AWS": "arn:" + a.partition + ":iam::" + a.id + ":root"}})
	}
	if b.tlsOnly {
		trait = "TLS-only"
		statements = append(statements, object{"Sid": "EnforcedTLS", "Effect": "Deny", "Action": "s3:*", "Resource": resources,
			"Principal": "*", "Condition": object{"Bool": object{"aws:SecureTransport": "false"}}})
	}
	if statements == nil {
		return nil
	}
	text, _ := json.Marshal(object{"Version": "2012-10-17", "Statement": statements}) // it holds only text
	return []step{request(trait, a.s3.PutBucketPolicy, &s3.PutBucketPolicyInput{Bucket: &b.name, Policy: aws.String(string(text))})}
}

func (a *account) bucketItem(ctx context.Context, b bucket) (Item, error) {
	endpoint := a.s3.Options().BaseEndpoint
	item := Item{ID: "bucket " + aws.ToString(endpoint) + " " + a.partition + " " + b.name, Name: "the bucket " + b.name + " " + a.where(endpoint)}
	plainHTTP := b.tlsOnly && strings.HasPrefix(strings.ToLower(aws.ToString(endpoint)), "http://")
	b.tlsOnly = b.tlsOnly && !plainHTTP // the policy would shut out the backend itself
	exists, err := a.hasBucket(ctx, b.name)
	if err != nil {
		return item, err
	}
	if exists {
		versioning, err := a.s3.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &b.name})
		if b.versioned && err == nil && versioning.Status != types.BucketVersioningStatusEnabled {
			item.Warning = "the bucket " + b.name + " exists without versioning, so an overwritten state cannot be restored. It is left as it is"
		}
		return item, nil
	}
	for _, s := range a.steps(b) {
		item.Traits = append(item.Traits, s.trait)
	}
	if plainHTTP {
		item.Traits = append(item.Traits, "not TLS-only, as the endpoint is plain HTTP")
	}
	item.Make = func(ctx context.Context) error { return a.makeBucket(ctx, b) }
	return item, nil
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*transport.ResponseError](err); ok {
		return refused.HTTPStatusCode()
	}
	return 0
}

func (a *account) hasBucket(ctx context.Context, name string) (bool, error) {
	_, err := a.s3.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &name})
	switch status := statusOf(err); {
	case err == nil || status == http.StatusNotFound:
		return err == nil, nil
	case status == http.StatusMovedPermanently:
		return false, fmt.Errorf("the bucket %s exists, but not in %s. Correct the backend's region", name, a.region)
	case status == http.StatusForbidden:
		return false, fmt.Errorf("these credentials may not look at the bucket %s. If another account has that name, choose a new one: bucket names are global", name)
	}
	return false, fmt.Errorf("cannot tell whether the bucket %s exists: %w", name, err)
}

// makeBucket leaves no bucket that lacks a trait, since a later call would take it as it is.
func (a *account) makeBucket(ctx context.Context, b bucket) error {
	// It may have come during the question, and in us-east-1 making it again succeeds.
	if exists, err := a.hasBucket(ctx, b.name); err != nil || exists {
		return err
	}
	// Some organisations refuse a bucket without tags. Some stores refuse tags here, as does S3 without s3:TagResource.
	err := a.create(ctx, b, b.tagSet())
	refused := slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotImplemented}, statusOf(err))
	if err != nil && (!refused || len(b.tags) == 0 || a.create(ctx, b, nil) != nil) {
		return err
	}
	if err := a.configure(ctx, b); err != nil {
		if _, kept := a.s3.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &b.name}); kept != nil {
			return fmt.Errorf("%w\nThe unfinished bucket could not be deleted: delete it by hand before you run this again", err)
		}
		return fmt.Errorf("%w\nThe unfinished bucket was deleted. Grant the permission, or set the skip_ key for that step in remote_state", err)
	}
	return nil
}

func (a *account) create(ctx context.Context, b bucket, tags []types.Tag) error {
	input, configuration := &s3.CreateBucketInput{Bucket: &b.name}, types.CreateBucketConfiguration{Tags: tags}
	if b.receivesLogs {
		input.ObjectOwnership = types.ObjectOwnershipObjectWriter // or it takes no ACL
	}
	if a.region != "us-east-1" {
		configuration.LocationConstraint = types.BucketLocationConstraint(a.region)
	}
	if tags != nil || configuration.LocationConstraint != "" {
		input.CreateBucketConfiguration = &configuration
	}
	_, err := a.s3.CreateBucket(ctx, input)
	return err
}

func (a *account) configure(ctx context.Context, b bucket) error {
	if err := s3.NewBucketExistsWaiter(a.s3).Wait(ctx, &s3.HeadBucketInput{Bucket: &b.name}, patience); err != nil {
		return err
	}
	for _, s := range a.steps(b) {
		err := s.do(ctx)
		for pause := time.Second; statusOf(err) == http.StatusNotFound && pause < time.Minute; pause *= 2 {
			time.Sleep(pause) // not every server of S3 knows of a new bucket at once
			err = s.do(ctx)
		}
		if err != nil {
			return fmt.Errorf("it cannot be made %s: %w", s.trait, err)
		}
	}
	return nil
}
