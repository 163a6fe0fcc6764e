package rpc

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
)

// maxDepth limits how deeply the XML elements of a call or a response may nest.
const maxDepth = 32

// kind is an XML-RPC type.
type kind string

// The XML-RPC types that supervisord's methods use.
const (
	kindString kind = "string"
	kindInt    kind = "int"
	kindBool   kind = "boolean"
	kindArray  kind = "array"
	kindStruct kind = "struct"
)

// value is an XML-RPC value.
type value struct {
	kind   kind
	name   string  // The member's name, if the value is a member of a struct.
	text   string  // The content of a string.
	number int     // The content of an int, or 0 or 1 for a boolean.
	items  []value // The elements of an array, or the members of a struct.
}

// trueValue is the result of a method that has nothing to report but its success.
var trueValue = value{kind: kindBool, number: 1}

func stringValue(text string) value      { return value{kind: kindString, text: text} }
func intValue(n int) value               { return value{kind: kindInt, number: n} }
func arrayValue(items ...value) value    { return value{kind: kindArray, items: items} }
func structValue(members ...value) value { return value{kind: kindStruct, items: members} }

func stringArray(list []string) value {
	var items []value
	for _, text := range list {
		items = append(items, stringValue(text))
	}
	return arrayValue(items...)
}

// named returns v as a member of a struct.
func (v value) named(name string) value {
	v.name = name
	return v
}

// member returns a struct's member, or the zero value.
func (v value) member(name string) value {
	for _, item := range v.items {
		if item.name == name {
			return item
		}
	}
	return value{}
}

type encoder struct{ bytes.Buffer }

func (e *encoder) textElement(tag, text string) {
	e.WriteString("<" + tag + ">")
	_ = xml.EscapeText(e, []byte(text)) // Writing to a Buffer cannot fail.
	e.WriteString("</" + tag + ">")
}

func (e *encoder) value(v value) {
	e.WriteString("<value>")
	switch v.kind {
	case kindInt, kindBool:
		e.textElement(string(v.kind), strconv.Itoa(v.number))
	case kindArray:
		e.WriteString("<array><data>")
		for _, item := range v.items {
			e.value(item)
		}
		e.WriteString("</data></array>")
	case kindStruct:
		e.WriteString("<struct>")
		for _, member := range v.items {
			e.WriteString("<member>")
			e.textElement("name", member.name)
			e.value(member)
			e.WriteString("</member>")
		}
		e.WriteString("</struct>")
	default:
		e.textElement("string", v.text)
	}
	e.WriteString("</value>")
}

func (e *encoder) params(values ...value) {
	e.WriteString("<params>")
	for _, v := range values {
		e.WriteString("<param>")
		e.value(v)
		e.WriteString("</param>")
	}
	e.WriteString("</params>")
}

// encodeCall returns the body of a request.
func encodeCall(method string, params ...value) []byte {
	var e encoder
	e.WriteString(xml.Header + "<methodCall>")
	e.textElement("methodName", method)
	e.params(params...)
	e.WriteString("</methodCall>\n")
	return e.Bytes()
}

func encodeResponse(result value, failure *fault) []byte {
	var e encoder
	e.WriteString(xml.Header + "<methodResponse>")
	if failure == nil {
		e.params(result)
	} else {
		e.WriteString("<fault>")
		e.value(structValue(intValue(int(failure.code)).named("faultCode"), stringValue(failure.text).named("faultString")))
		e.WriteString("</fault>")
	}
	e.WriteString("</methodResponse>\n")
	return e.Bytes()
}

var errNotXMLRPC = errors.New("it is not XML-RPC made of strings, ints, booleans, arrays and structs")

func decodeCall(body []byte) (method string, params []value, err error) {
	root, err := parseXML(body)
	if err != nil {
		return "", nil, err
	}
	call := root.child("methodCall")
	method = strings.TrimSpace(string(call.child("methodName").text))
	if method == "" {
		return "", nil, errNotXMLRPC
	}
	params, err = call.child("params").params()
	return method, params, err
}

// decodeResponse returns the result in the body of a response. An error response is returned as a *fault.
func decodeResponse(body []byte) (value, error) {
	root, err := parseXML(body)
	if err != nil {
		return value{}, err
	}
	response := root.child("methodResponse")
	if failure, err := response.child("fault").child("value").value(); err == nil {
		return value{}, &fault{FaultCode(failure.member("faultCode").number), failure.member("faultString").text}
	}
	results, err := response.child("params").params()
	if err != nil || len(results) != 1 {
		return value{}, errNotXMLRPC
	}
	return results[0], nil
}

// element is a node of a parsed XML document.
type element struct {
	name     string
	text     []byte
	children []*element
}

// parseXML returns a nameless element whose child is the document's root. The caller must limit the size of body.
func parseXML(body []byte) (*element, error) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	// Whatever encoding the document declares, read it as UTF-8.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open := []*element{{}} // The stack of elements that have begun and not yet ended.
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		}
		if err != nil {
			return nil, errors.New("it is not well-formed XML in UTF-8")
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, errors.New("it nests more than 32 elements deep")
			}
			child := &element{name: token.Name.Local}
			parent.children, open = append(parent.children, child), append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, token...)
		case xml.Directive:
			return nil, errors.New("it has a DOCTYPE, which XML-RPC does not allow")
		}
	}
}

// child returns the first child of that name, or an empty element.
func (e *element) child(name string) *element {
	for _, child := range e.children {
		if child.name == name {
			return child
		}
	}
	return &element{}
}

func (e *element) params() ([]value, error) {
	return e.convertChildren(func(param *element) (value, error) { return param.child("value").value() })
}

// convertChildren converts each child to a value, and stops at the first error.
func (e *element) convertChildren(convert func(*element) (value, error)) ([]value, error) {
	var values []value
	for _, child := range e.children {
		v, err := convert(child)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// value decodes a <value> element. One that has no type is a string.
func (e *element) value() (value, error) {
	if e.name != "value" || len(e.children) > 1 {
		return value{}, errNotXMLRPC
	}
	if len(e.children) == 0 {
		return stringValue(string(e.text)), nil
	}
	typed := e.children[0]
	n, numberErr := strconv.Atoi(strings.TrimSpace(string(typed.text)))
	switch typed.name {
	case "string":
		return stringValue(string(typed.text)), nil
	case "int", "i4", "i8":
		if numberErr == nil {
			return intValue(n), nil
		}
	case "boolean":
		if numberErr == nil && (n == 0 || n == 1) {
			return value{kind: kindBool, number: n}, nil
		}
	case "array":
		items, err := typed.child("data").convertChildren((*element).value)
		return arrayValue(items...), err
	case "struct":
		members, err := typed.convertChildren(func(member *element) (value, error) {
			v, err := member.child("value").value()
			return v.named(string(member.child("name").text)), err
		})
		return structValue(members...), err
	}
	return value{}, errNotXMLRPC
}
