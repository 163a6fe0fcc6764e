package rpc

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
)

const maxDepth = 32 // of XML elements

// Kind is an XML-RPC type.
type Kind string

// The types that supervisord's methods use.
const (
	KindString Kind = "string"
	KindInt    Kind = "int"
	KindBool   Kind = "boolean"
	KindArray  Kind = "array"
	KindStruct Kind = "struct"
)

// Value is an XML-RPC value.
type Value struct {
	Kind  Kind
	Name  string  // of a struct's member
	Text  string  // of a string
	Int   int     // of an int, or 0 or 1 for a boolean
	Items []Value // of an array or struct
}

// String returns a string value.
func String(text string) Value { return Value{Kind: KindString, Text: text} }

// Integer returns an int value.
func Integer(n int) Value { return Value{Kind: KindInt, Int: n} }

func array(items []Value) Value     { return Value{Kind: KindArray, Items: items} }
func record(members ...Value) Value { return Value{Kind: KindStruct, Items: members} }

func (v Value) named(name string) Value {
	v.Name = name
	return v
}

// Member returns a struct's member, or the zero Value.
func (v Value) Member(name string) Value {
	for _, item := range v.Items {
		if item.Name == name {
			return item
		}
	}
	return Value{}
}

type encoder struct{ bytes.Buffer }

func (e *encoder) text(tag, text string) {
	e.WriteString("<" + tag + ">")
	_ = xml.EscapeText(e, []byte(text)) // a Buffer takes everything
	e.WriteString("</" + tag + ">")
}

func (e *encoder) value(v Value) {
	e.WriteString("<value>")
	switch v.Kind {
	case KindInt, KindBool:
		e.text(string(v.Kind), strconv.Itoa(v.Int))
	case KindArray:
		e.WriteString("<array><data>")
		for _, item := range v.Items {
			e.value(item)
		}
		e.WriteString("</data></array>")
	case KindStruct:
		e.WriteString("<struct>")
		for _, member := range v.Items {
			e.WriteString("<member>")
			e.text("name", member.Name)
			e.value(member)
			e.WriteString("</member>")
		}
		e.WriteString("</struct>")
	default:
		e.text("string", v.Text)
	}
	e.WriteString("</value>")
}

func (e *encoder) params(values ...Value) {
	e.WriteString("<params>")
	for _, v := range values {
		e.WriteString("<param>")
		e.value(v)
		e.WriteString("</param>")
	}
	e.WriteString("</params>")
}

// EncodeCall returns the body of a request.
func EncodeCall(method string, params ...Value) []byte {
	var e encoder
	e.WriteString(xml.Header + "<methodCall>")
	e.text("methodName", method)
	e.params(params...)
	e.WriteString("</methodCall>\n")
	return e.Bytes()
}

func encodeResponse(result Value, fault *Fault) []byte {
	var e encoder
	e.WriteString(xml.Header + "<methodResponse>")
	if fault == nil {
		e.params(result)
	} else {
		e.WriteString("<fault>")
		e.value(record(Integer(int(fault.Code)).named("faultCode"), String(fault.Text).named("faultString")))
		e.WriteString("</fault>")
	}
	e.WriteString("</methodResponse>\n")
	return e.Bytes()
}

var errShape = errors.New("it is not XML-RPC made of strings, ints, booleans, arrays and structs")

func decodeCall(body []byte) (method string, params []Value, err error) {
	root, err := parseXML(body)
	if err != nil {
		return "", nil, err
	}
	call := root.child("methodCall")
	method = strings.TrimSpace(string(call.child("methodName").text))
	if method == "" {
		return "", nil, errShape
	}
	params, err = call.child("params").params()
	return method, params, err
}

// DecodeResponse returns the result in the body of a response. A fault is returned as a *Fault.
func DecodeResponse(body []byte) (Value, error) {
	root, err := parseXML(body)
	if err != nil {
		return Value{}, err
	}
	response := root.child("methodResponse")
	if fault, err := response.child("fault").child("value").value(); err == nil {
		return Value{}, &Fault{Code(fault.Member("faultCode").Int), fault.Member("faultString").Text}
	}
	results, err := response.child("params").params()
	if err != nil || len(results) != 1 {
		return Value{}, errShape
	}
	return results[0], nil
}

type element struct {
	name     string
	text     []byte
	children []*element
}

// parseXML returns an element that holds the document's. Callers bound the size.
func parseXML(body []byte) (*element, error) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	// Other encodings work as far as they agree with UTF-8.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open := []*element{{}}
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

func (e *element) params() ([]Value, error) {
	return e.each(func(param *element) (Value, error) { return param.child("value").value() })
}

func (e *element) each(convert func(*element) (Value, error)) ([]Value, error) {
	var values []Value
	for _, child := range e.children {
		v, err := convert(child)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func (e *element) value() (Value, error) {
	if e.name != "value" || len(e.children) > 1 {
		return Value{}, errShape
	}
	if len(e.children) == 0 {
		return String(string(e.text)), nil
	}
	typed := e.children[0]
	n, notNumber := strconv.Atoi(strings.TrimSpace(string(typed.text)))
	switch typed.name {
	case "string":
		return String(string(typed.text)), nil
	case "int", "i4", "i8":
		if notNumber == nil {
			return Integer(n), nil
		}
	case "boolean":
		if notNumber == nil && (n == 0 || n == 1) {
			return Value{Kind: KindBool, Int: n}, nil
		}
	case "array":
		items, err := typed.child("data").each((*element).value)
		return array(items), err
	case "struct":
		members, err := typed.each(func(member *element) (Value, error) {
			v, err := member.child("value").value()
			return v.named(string(member.child("name").text)), err
		})
		return record(members...), err
	}
	return Value{}, errShape
}
