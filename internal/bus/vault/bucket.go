package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// A bucket implements [Vault] on S3. The endpoint, the region and the credentials
// are taken from where AWS's own tools look for them.
type bucket struct {
	client       *minio.Core
	name, prefix string
}

func newBucket(path string) (Vault, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be an address such as https://s3.example.com")
	}
	secure := endpoint.Scheme != "http"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = 20 * time.Second
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:  credentials.NewChainCredentials([]credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)}),
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), Secure: secure, Transport: transport, MaxRetries: 3,
	})
	name, prefix, _ := strings.Cut(path, "/")
	return bucket{client, name, prefix + "/"}, err
}

func (b bucket) Make(ctx context.Context) error {
	_, err := b.List(ctx)
	return err
}

func (b bucket) Put(ctx context.Context, name string, body io.Reader, size int64) error {
	_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+name, body, size, minio.PutObjectOptions{SendContentMd5: true})
	return err
}

func (b bucket) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	var part minio.GetObjectOptions
	part.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, part)
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		return nil, ErrMissing
	case minio.InvalidRange:
		return io.NopCloser(strings.NewReader("")), nil
	}
	return body, err
}

func (b bucket) List(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		sizes[strings.TrimPrefix(object.Key, b.prefix)] = object.Size
	}
	return sizes, ctx.Err()
}

func (b bucket) Delete(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}
