package ensure

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/terrace/terrace/internal/diag"
)

type bucket struct {
	*job
	client *s3.Client
	name   *string
}

func ensureBucket(ctx context.Context, j *job) error {
	name := j.config.text("bucket")
	if name == "" {
		return missingSetting("bucket", "ensure must know what to create.")
	}
	cfg, err := awsConfig(ctx, j.config)
	if err != nil {
		return err
	}
	b := bucket{job: j, name: &name, client: s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.UsePathStyle = j.config.flag("use_path_style") || j.config.flag("force_path_style")
		if endpoint := awsEndpoint(j.config, "s3", "endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"); endpoint != nil {
			o.BaseEndpoint = endpoint
		}
	})}
	_, err = b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: b.name})
	switch awsStatus(err) {
	case http.StatusNotFound:
		if err := checkAccount(ctx, cfg, j.config); err != nil {
			return err
		}
		return b.create(ctx, cfg.Region)
	case http.StatusForbidden, http.StatusMovedPermanently, http.StatusBadRequest:
		return nil // a policy may allow only the state's own keys; the engine reports any other problem
	}
	if err != nil {
		return diag.Errorf("Cannot reach the bucket "+name, "%v. Check the backend's region and endpoints.", err)
	}
	// The backend needs no right to read tags, so neither does this.
	if tags, _ := b.tags(ctx); tags[unfinished] != "" {
		if err := b.finish(ctx); err != nil {
			return err
		}
		j.notify("Finished setting up the bucket %s.", name)
	}
	return nil
}

func (b bucket) create(ctx context.Context, region string) error {
	input := &s3.CreateBucketInput{Bucket: b.name}
	if region != "us-east-1" { // which S3 refuses as a constraint
		input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
	}
	err := retryWhileBusy(ctx, awsCode("OperationAborted"), func() error {
		_, err := b.client.CreateBucket(ctx, input)
		return err
	})
	// If the bucket was missing a moment ago and is ours now, another run created it. That run may still fail,
	// so both runs set it up.
	ours := err == nil
	switch {
	case awsCode("BucketAlreadyExists")(err):
		return diag.Errorf("The bucket name "+*b.name+" is taken", "Bucket names are shared by all accounts. Choose another.")
	case !ours && !awsCode("BucketAlreadyOwnedByYou")(err):
		return diag.Errorf("Cannot create the bucket "+*b.name, "%v. This needs the permission s3:CreateBucket.", err)
	}
	tags := map[string]string{unfinished: "true"}
	maps.Copy(tags, b.Tags)
	untagged := retryWhileBusy(ctx, bucketBusy, func() error { return b.setTags(ctx, tags) })
	if err := b.finish(ctx); err != nil {
		if untagged == nil {
			return err
		}
		return diag.Errorf("The new bucket "+*b.name+" is not set up", "It could not be tagged either, so no later run will finish it: "+
			"delete it, or block public access and turn versioning on yourself. %v", err)
	}
	if untagged != nil && len(b.Tags) > 0 {
		b.notify("The bucket %s could not be tagged.", *b.name)
	}
	if ours {
		b.notify("Created the bucket %s in %s.", *b.name, region)
	}
	return nil
}

// finish sets up a bucket that Terrace created, and then removes its unfinished tag.
func (b bucket) finish(ctx context.Context) error {
	yes := aws.Bool(true)
	for _, step := range []struct {
		what, right string
		do          func() error
	}{
		{"block public access", "s3:PutBucketPublicAccessBlock", func() error {
			_, err := b.client.PutPublicAccessBlock(ctx, &s3.PutPublicAccessBlockInput{Bucket: b.name, PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
				BlockPublicAcls: yes, BlockPublicPolicy: yes, IgnorePublicAcls: yes, RestrictPublicBuckets: yes,
			}})
			return err
		}},
		{"turn on versioning", "s3:PutBucketVersioning", func() error {
			_, err := b.client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
				Bucket: b.name, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
			})
			return err
		}},
		{"turn on encryption", "s3:PutEncryptionConfiguration", func() error {
			_, err := b.client.PutBucketEncryption(ctx, &s3.PutBucketEncryptionInput{Bucket: b.name, ServerSideEncryptionConfiguration: &types.ServerSideEncryptionConfiguration{
				Rules: []types.ServerSideEncryptionRule{{ApplyServerSideEncryptionByDefault: &types.ServerSideEncryptionByDefault{SSEAlgorithm: types.ServerSideEncryptionAes256}}},
			}})
			return err
		}},
		{"remove the tag " + unfinished, "s3:PutBucketTagging", func() error {
			tags, _ := b.tags(ctx)
			if tags[unfinished] == "" {
				return nil
			}
			delete(tags, unfinished)
			return b.setTags(ctx, tags)
		}},
	} {
		switch err := retryWhileBusy(ctx, bucketBusy, step.do); {
		case awsStatus(err) == http.StatusNotImplemented: // as with some services that imitate S3
			b.notify("This service cannot %s for the bucket %s.", step.what, *b.name)
		case err != nil:
			return diag.Errorf("Cannot "+step.what+" for the bucket "+*b.name, "%v. This needs the permission %s.", err, step.right)
		}
	}
	return nil
}

func (b bucket) tags(ctx context.Context) (map[string]string, error) {
	out, err := b.client.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: b.name}, func(o *s3.Options) { o.RetryMaxAttempts = 1 })
	if err != nil {
		return nil, err
	}
	tags := map[string]string{}
	for _, tag := range out.TagSet {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags, nil
}

func (b bucket) setTags(ctx context.Context, tags map[string]string) error {
	if len(tags) == 0 {
		_, err := b.client.DeleteBucketTagging(ctx, &s3.DeleteBucketTaggingInput{Bucket: b.name})
		return err
	}
	var set []types.Tag
	for name, value := range tags {
		set = append(set, types.Tag{Key: &name, Value: &value})
	}
	_, err := b.client.PutBucketTagging(ctx, &s3.PutBucketTaggingInput{Bucket: b.name, Tagging: &types.Tagging{TagSet: set}})
	return err
}

// A new bucket may not be known everywhere yet.
var bucketBusy = awsCode("OperationAborted", "NoSuchBucket")

func awsCode(codes ...string) func(error) bool {
	return func(err error) bool {
		var failure smithy.APIError
		return errors.As(err, &failure) && slices.Contains(codes, failure.ErrorCode())
	}
}

func awsStatus(err error) int {
	var failure *awshttp.ResponseError
	if errors.As(err, &failure) {
		return failure.HTTPStatusCode()
	}
	return 0
}
