package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/keepword/keepword/events"
)

// transferTime is for one try at moving an artefact, which may be 256 MiB.
const transferTime = 10 * time.Minute

// PutArtefact stores a body under a name that is written once. It needs [Config.HTTP].
func (a *Agent) PutArtefact(ctx context.Context, name string, body []byte) (stored events.Artefact, _ error) {
	answer, err := a.transfer(ctx, http.MethodPut, name, body)
	if err == nil {
		err = json.Unmarshal(answer, &stored)
	}
	if err != nil {
		return stored, fmt.Errorf("keepword: put the artefact %q: %w", name, err)
	}
	return stored, nil
}

// GetArtefact returns the body that is stored under a name. It needs [Config.HTTP].
func (a *Agent) GetArtefact(ctx context.Context, name string) ([]byte, error) {
	body, err := a.transfer(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, fmt.Errorf("keepword: get the artefact %q: %w", name, err)
	}
	return body, nil
}

func (a *Agent) transfer(ctx context.Context, method, name string, body []byte) (answer []byte, err error) {
	if front, err := url.Parse(a.httpURL); err != nil || front.Scheme != "http" && front.Scheme != "https" {
		return nil, errors.New("artefacts go over HTTP: set Config.HTTP or KEEPWORD_URL to a URL such as http://127.0.0.1:7420")
	}
	err = a.retry(ctx, transferTime, func(ctx context.Context) (err error) {
		answer, err = a.tryTransfer(ctx, method, name, body)
		return err
	})
	return answer, err
}

func (a *Agent) tryTransfer(ctx context.Context, method, name string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.httpURL+"/v1/artefacts/"+events.EscapeName(name), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return answer, err
	}
	problem := &statusError{Status: response.StatusCode, Detail: response.Status}
	_ = json.Unmarshal(answer, problem) // If it is no problem document, the status is all that is known.
	return nil, problem
}
