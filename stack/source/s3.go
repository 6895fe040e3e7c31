package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackrun/stackrun/stack/amazon"
)

var amazonHost = regexp.MustCompile(`^(?:(.+)\.)?s3(?:[.-]([a-z0-9-]+))?\.amazonaws\.com(?:\.cn)?$`)

// An s3Location is what an address says of an object or a prefix.
type s3Location struct {
	bucket, key string
	// region and endpoint are "" where the address leaves them to the environment.
	region, endpoint string
}

func locateS3(a address) s3Location {
	l := s3Location{key: strings.TrimPrefix(a.url.Path, "/"), region: a.query.Get("region")}
	if m := amazonHost.FindStringSubmatch(a.url.Host); m != nil {
		l.bucket, l.region = m[1], cmp.Or(m[2], l.region)
	} else if a.url.Scheme == "s3" {
		l.bucket = a.url.Host
	} else {
		l.endpoint = a.url.Scheme + "://" + a.url.Host
	}
	if l.bucket == "" {
		l.bucket, l.key, _ = strings.Cut(l.key, "/")
	}
	return l
}

// getS3 downloads an archive, or every object below a prefix.
func (f *Fetcher) getS3(ctx context.Context, a address) (string, error) {
	l := locateS3(a)
	if l.bucket == "" || l.key == "" {
		return "", errors.New("an S3 source is written s3::https://s3-REGION.amazonaws.com/BUCKET/KEY")
	}
	dir, err := f.tempDir()
	if err != nil {
		return "", err
	}
	d := &s3Download{s3Location: l, dir: dir, room: f.maxBytes}
	if err := d.run(ctx, a, f.maxEntries); err != nil {
		return "", errors.New(a.scrub(err.Error()))
	}
	if a.format() == "" {
		return dir, nil
	}
	defer os.RemoveAll(dir)
	return f.unpack(a, filepath.Join(dir, s3Archive))
}

// s3Archive is the name under which an archive is saved.
const s3Archive = "archive"

type s3Download struct {
	s3Location
	client *s3.Client
	dir    string
	room   int64 // bytes left of the limit
}

func (d *s3Download) run(ctx context.Context, a address, maxEntries int) error {
	if err := d.connect(ctx, a); err != nil {
		return err
	}
	fetch := func() error {
		if a.format() == "" {
			return d.savePrefix(ctx, maxEntries)
		}
		return d.save(ctx, d.key, a.query.Get("version"), s3Archive)
	}
	err := fetch()
	if region := amazon.BucketRegion(err); region != "" {
		d.client = s3.New(d.client.Options(), func(o *s3.Options) { o.Region = region })
		err = fetch()
	}
	return err
}

func (d *s3Download) connect(ctx context.Context, a address) error {
	env := amazon.Env(a.env)
	if id := a.query.Get("aws_access_key_id"); id != "" {
		env = amazon.Env{"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": a.query.Get("aws_access_key_secret"), "AWS_SESSION_TOKEN": a.query.Get("aws_access_token")}
	}
	cfg, err := env.Config(ctx, a.query.Get("aws_profile"))
	if err != nil {
		return err
	}
	d.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.Region = cmp.Or(d.region, o.Region)
		if d.endpoint != "" {
			o.BaseEndpoint = &d.endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	return nil
}

func (d *s3Download) savePrefix(ctx context.Context, maxEntries int) error {
	prefix := strings.TrimSuffix(d.key, "/") + "/"
	saved := 0
	for pages := s3.NewListObjectsV2Paginator(d.client, &s3.ListObjectsV2Input{Bucket: &d.bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if strings.HasSuffix(key, "/") {
				continue // the console's mark of a folder
			}
			saved++
			if saved > maxEntries {
				return fmt.Errorf("more than the limit of %d objects are below this prefix", maxEntries)
			}
			if err := d.save(ctx, key, "", strings.TrimPrefix(key, prefix)); err != nil {
				return err
			}
		}
	}
	if saved == 0 {
		return errors.New("no object is below this prefix; if it names an archive, add ?archive=zip (or tar.gz)")
	}
	return nil
}

func (d *s3Download) save(ctx context.Context, key, version, name string) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the object %q would lie outside the download", key)
	}
	request := &s3.GetObjectInput{Bucket: &d.bucket, Key: &key}
	if version != "" {
		request.VersionId = &version
	}
	object, err := d.client.GetObject(ctx, request)
	if err != nil {
		return err
	}
	defer object.Body.Close()
	if err := os.MkdirAll(filepath.Join(d.dir, path.Dir(name)), 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(d.dir, name))
	if err != nil {
		return err
	}
	written, err := io.Copy(file, io.LimitReader(object.Body, d.room+1))
	d.room -= written
	if d.room < 0 {
		err = fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return errors.Join(err, file.Close())
}
