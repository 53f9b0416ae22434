//go:build goexperiment.jsonv2

package codec_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type (
	streamed struct{ Name, Password string }
	trimmed  string
)

func (s streamed) MarshalJSONTo(e *jsontext.Encoder) error { return json.MarshalEncode(e, s.Name) }

func (s *streamed) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	return json.UnmarshalDecode(d, &s.Name)
}

func (s *trimmed) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	err := json.UnmarshalDecode(d, (*string)(s))
	*s = trimmed(strings.TrimSpace(string(*s)))
	return err
}

func TestAValueThatTheMethodsOfJSONv2WouldChangeIsRefused(t *testing.T) {
	type account struct {
		User streamed
		Note trimmed
	}
	c := newCodec[account](t)
	_, err := c.Marshal(account{streamed{Name: "a"}, "b"})
	require.NoError(t, err)
	_, err = c.Marshal(account{User: streamed{"a", "secret"}})
	assert.ErrorContains(t, err, "account.User.Password")
	_, err = c.Marshal(account{Note: " b"})
	assert.ErrorContains(t, err, "account.Note")
}
