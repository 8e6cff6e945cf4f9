package keyed

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// A misfit is a record that cannot be given in the table's present types. Where one of a key's
// versions wins, readers never look at the values of the others. So such a merge marks misfits as
// it reads them, and fails only if one is about to be written.

// misfitField travels with each record, and is the position of a misfit in its file.
var misfitField = schema.Field{ID: column.NoID + 2, Name: "misfit", Type: schema.Type{Kind: schema.Int64}}

// deferringMisfits returns a merge that has misfitField as one of its values, if it needs that.
func (m *Merge) deferringMisfits() *Merge {
	if !m.MayHaveMisfits || m.Rules.Engine.Folds() {
		return m
	}
	deferring := *m
	deferring.Values = append(slices.Clone(m.Values), misfitField)
	return &deferring
}

// watchMisfits makes some aged files mark their misfits, and a writer refuse them.
func (m *Merge) watchMisfits(w *rewrite.Workspace, layout *column.Layout, files []File, writer *sinkWriter) {
	marker, age := layout.Scalar(misfitField.ID), layout.Scalar(ageField.ID)
	if marker == nil {
		return
	}
	deferral := &rewrite.Deferral{Marker: misfitField.ID, Except: m.Rules.Needs()}
	if m.Expiry != nil {
		deferral.Except = append(deferral.Except, m.Expiry.Column)
	}
	for i := range files {
		files[i].Input.Deferral = deferral
	}
	writer.check = func(ctx context.Context, batch *column.Batch) error {
		positions := batch.Columns[marker.Index]
		if positions.Values() == 0 {
			return nil
		}
		row := slices.Index(positions.Def, marker.MaxDef)
		file := files[column.Int(batch.Columns[age.Index].Scalar(row))%settledAge]
		return explainMisfit(ctx, w, layout, file.inputWithAge(), column.Int(positions.Scalar(row)))
	}
}

// explainMisfit reads one row again, for the error that names its file and its value.
func explainMisfit(ctx context.Context, w *rewrite.Workspace, layout *column.Layout,
	input rewrite.Input, position int64,
) error {
	input.Deferral = nil
	input.Only = func(context.Context, *rewrite.Workspace) (*roaring64.Bitmap, error) {
		return roaring64.BitmapOf(uint64(position)), nil
	}
	rows := w.Open([]rewrite.Input{input}, layout)
	defer rows.Close()
	if _, err := rows.Next(ctx); err != nil {
		return err
	}
	return fmt.Errorf("row %d of %s does not fit the table's types", position, input.Location)
}
