package rpc

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func callWith(content string) string {
	return "<methodCall><methodName>m</methodName><params><param><value>" + content + "</value></param></params></methodCall>"
}

func TestDecodeValues(t *testing.T) {
	for text, want := range map[string]value{
		" a&lt;é":                              stringValue(" a<é"),
		"\n<string><![CDATA[<]]>x</string>\n":  stringValue("<x"),
		"<i4> -7 </i4>":                        intValue(-7),
		"<boolean>1</boolean>":                 trueValue,
		"<array><data><value/></data></array>": arrayValue(stringValue("")),
		"<struct><member><name>k</name><value>v</value></member></struct>": structValue(stringValue("v").named("k")),
	} {
		method, params, err := decodeCall([]byte(callWith(text)))
		require.NoError(t, err, text)
		assert.Equal(t, "m", method)
		assert.Equal(t, []value{want}, params)
	}
	for _, text := range []string{"<int>x</int>", "<boolean>2</boolean>", "<double>1</double>", "&x;", "<a>", "</value></value>"} {
		_, _, err := decodeCall([]byte(callWith(text)))
		assert.Error(t, err, text)
	}
}

func TestFaultRoundTrip(t *testing.T) {
	fault := BadName.fault("<a&b>")
	_, err := decodeResponse(encodeResponse(value{}, fault))
	assert.Equal(t, fault, err)
}

func FuzzCodec(f *testing.F) {
	f.Add(callWith("<struct><member><name>k</name><value><array><data><value><int>1</int></value></data></array></value></member></struct>"))
	f.Add(callWith(strings.Repeat("<array><data><value>", 20)))
	f.Add(string(encodeResponse(value{}, BadName.fault("x"))))
	f.Fuzz(func(t *testing.T, body string) {
		_, _ = decodeResponse([]byte(body))
		method, params, err := decodeCall([]byte(body))
		if err != nil {
			return
		}
		encoded := encodeCall(method, params...)
		method, params, err = decodeCall(encoded)
		if err != nil {
			require.ErrorContains(t, err, "deep") // encoding spells out the implied elements
			return
		}
		require.Equal(t, string(encoded), string(encodeCall(method, params...)))
	})
}
