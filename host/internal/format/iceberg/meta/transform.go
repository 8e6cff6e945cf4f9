package meta

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

const (
	epochYear   = 1970
	monthLayout = "2006-01"
	hourLayout  = "2006-01-02-15"
)

// transform adapts iceberg-go's transforms to the neutral model.
type transform struct {
	inner          iceberg.Transform
	source, result schema.Type
}

func partitionField(j transformJSON, source schema.Type) (table.PartitionField, error) {
	field := table.PartitionField{Name: j.Name, SourceID: j.SourceID, Type: source}
	inner, err := iceberg.ParseTransform(j.Transform)
	if err != nil {
		return field, err
	}
	switch inner.(type) {
	case iceberg.IdentityTransform, iceberg.TruncateTransform, iceberg.VoidTransform:
	case iceberg.DayTransform:
		field.Type = schema.Type{Kind: schema.Date}
	case iceberg.UnknownTransform:
		field.Type = schema.Type{Name: "unknown"}
	default:
		field.Type = schema.Type{Kind: schema.Int32}
	}
	t := &transform{inner: inner, source: source, result: field.Type}
	if _, isIdentity := inner.(iceberg.IdentityTransform); !isIdentity {
		field.Transform = t
	}
	field.Spell, field.IsSpelling = t.spell, t.isSpelling
	return field, nil
}

// TransformName is the field's transform as the metadata spells it.
func TransformName(f table.PartitionField) string {
	if f.Transform == nil {
		return "identity"
	}
	return f.Transform.String()
}

// IsVoid reports whether a partition field is always null.
func IsVoid(f table.PartitionField) bool { return TransformName(f) == "void" }

// HasUnknownTransform reports whether the field's transform is a future one.
func HasUnknownTransform(f table.PartitionField) bool {
	t, ok := f.Transform.(*transform)
	if ok {
		_, ok = t.inner.(iceberg.UnknownTransform)
	}
	return ok
}

func (t *transform) String() string       { return t.inner.String() }
func (t *transform) PreservesOrder() bool { return t.inner.PreservesOrder() }

func (t *transform) Apply(value schema.Value) (schema.Value, bool) {
	literal := t.literal(value)
	if literal == nil {
		return nil, false
	}
	switch v := t.inner.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: literal}).Val.(type) {
	case iceberg.Int32Literal:
		return int64(v), true
	case iceberg.Int64Literal:
		return int64(v), true
	case iceberg.DateLiteral:
		return int64(v), true
	case iceberg.StringLiteral:
		return string(v), true
	case iceberg.BinaryLiteral:
		return []byte(v), true
	case iceberg.DecimalLiteral:
		return v.Val.BigInt(), true
	default:
		return nil, false
	}
}

func (t *transform) literal(value schema.Value) iceberg.Literal {
	switch v := value.(type) {
	case string:
		return iceberg.StringLiteral(v)
	case []byte:
		return iceberg.BinaryLiteral(v)
	case *big.Int:
		if v.BitLen() > 127 {
			return nil
		}
		return iceberg.DecimalLiteral{Val: decimal128.FromBigInt(v), Scale: t.source.Scale}
	}
	n, ok := ToInt(t.source, value)
	switch kind := t.source.Kind; {
	case !ok || (kind == schema.Int32 || kind == schema.Date) && (n < math.MinInt32 || n > math.MaxInt32):
		return nil
	case kind == schema.Int32:
		return iceberg.Int32Literal(n)
	case kind == schema.Date:
		return iceberg.DateLiteral(n)
	case kind == schema.Int64 || kind == schema.Time:
		return iceberg.Int64Literal(n)
	case t.source.Precision > 6:
		return iceberg.TimestampNsLiteral(n)
	default:
		return iceberg.TimestampLiteral(n)
	}
}

func (t *transform) Format(value schema.Value) string {
	n, _ := value.(int64)
	switch t.inner.(type) {
	case iceberg.YearTransform:
		return fmt.Sprintf("%04d", epochYear+n)
	case iceberg.MonthTransform:
		return time.Date(epochYear, time.Month(n+1), 1, 0, 0, 0, 0, time.UTC).Format(monthLayout)
	case iceberg.HourTransform:
		return time.Unix(n*60*60, 0).UTC().Format(hourLayout)
	default:
		return schema.Format(t.result, value)
	}
}

// isSpelling knows the forms of Format and spell that schema.Parse does not read.
func (t *transform) isSpelling(text string) bool {
	switch t.inner.(type) {
	case iceberg.MonthTransform:
		_, err := time.Parse(monthLayout, text)
		return err == nil
	case iceberg.HourTransform:
		_, err := time.Parse(hourLayout, text)
		return err == nil
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	fits := t.result.Kind == schema.Binary || t.result.Kind == schema.Fixed && len(decoded) == t.result.Length
	return err == nil && fits
}

// spell prints a value as Java does in folder names.
func (t *transform) spell(value schema.Value) string {
	printed := t.Format(value)
	switch t.result.Kind {
	case schema.Binary, schema.Fixed:
		return base64.StdEncoding.EncodeToString(value.([]byte))
	case schema.TimestampTZ:
		return strings.TrimSuffix(printed, "Z") + "+00:00"
	case schema.Time:
		if _, fraction, ok := strings.Cut(printed, "."); ok { // in threes
			return printed + strings.Repeat("0", 2-(len(fraction)+2)%3)
		}
		return strings.TrimSuffix(printed, ":00")
	case schema.Float, schema.Double:
		if !strings.ContainsAny(printed, ".eNI") {
			return printed + ".0"
		}
		return strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity").Replace(printed)
	default:
	}
	return printed
}
