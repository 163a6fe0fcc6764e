package rpc

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func callWith(value string) string {
	return "<methodCall><methodName>m</methodName><params><param><value>" + value + "</value></param></params></methodCall>"
}

func TestDecodeValues(t *testing.T) {
	for text, want := range map[string]Value{
		" a&lt;é":                              String(" a<é"),
		"\n<string><![CDATA[<]]>x</string>\n":  String("<x"),
		"<i4> -7 </i4>":                        Integer(-7),
		"<boolean>1</boolean>":                 done(),
		"<array><data><value/></data></array>": array([]Value{String("")}),
		"<struct><member><name>k</name><value>v</value></member></struct>": record(String("v").named("k")),
	} {
		method, params, err := decodeCall([]byte(callWith(text)))
		require.NoError(t, err, text)
		assert.Equal(t, "m", method)
		assert.Equal(t, []Value{want}, params)
	}
	for _, text := range []string{"<int>x</int>", "<boolean>2</boolean>", "<double>1</double>", "&x;", "<a>", "</value></value>"} {
		_, _, err := decodeCall([]byte(callWith(text)))
		assert.Error(t, err, text)
	}
}

func TestFaultRoundTrip(t *testing.T) {
	fault := BadName.fault("<a&b>")
	_, err := DecodeResponse(encodeResponse(Value{}, fault))
	assert.Equal(t, fault, err)
}

func FuzzCodec(f *testing.F) {
	f.Add(callWith("<struct><member><name>k</name><value><array><data><value><int>1</int></value></data></array></value></member></struct>"))
	f.Add(callWith(strings.Repeat("<array><data><value>", 20)))
	f.Add(string(encodeResponse(Value{}, BadName.fault("x"))))
	f.Fuzz(func(t *testing.T, body string) {
		_, _ = DecodeResponse([]byte(body))
		method, params, err := decodeCall([]byte(body))
		if err != nil {
			return
		}
		encoded := EncodeCall(method, params...)
		method, params, err = decodeCall(encoded)
		if err != nil {
			require.ErrorContains(t, err, "deep") // encoding spells out the implied elements
			return
		}
		require.Equal(t, string(encoded), string(EncodeCall(method, params...)))
	})
}
