package proxy

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// rawCodec passes messages on as they are, so that the proxy needs no definition
// of the protocol, and keeps up with its additions.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}

const identitiesMethod = "GetResourceIdentitySchemas"

func schemaMethod(protocol int) string {
	if protocol == 5 {
		return "GetSchema"
	}
	return "GetProviderSchema"
}

func fullMethod(protocol int, method string) string {
	return fmt.Sprintf("/tfplugin%d.Provider/%s", protocol, method)
}

// A Field is one field of a protobuf message.
type Field struct {
	Number protowire.Number
	// Whole is the field as it was encoded, with its tag.
	Whole []byte
	// Value is the content of a string or a message, or the bytes of a number.
	Value []byte
}

// Fields splits a protobuf message.
func Fields(message []byte) ([]Field, error) {
	var fields []Field
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		field := Field{Number: number, Whole: message[:size], Value: message[tagSize:size]}
		if kind == protowire.BytesType {
			field.Value, _ = protowire.ConsumeBytes(field.Value)
		}
		fields = append(fields, field)
		message = message[size:]
	}
	return fields, nil
}

// Value returns that of the first field with a number, or nil.
func Value(message []byte, number protowire.Number) []byte {
	fields, _ := Fields(message)
	for _, field := range fields {
		if field.Number == number {
			return field.Value
		}
	}
	return nil
}
