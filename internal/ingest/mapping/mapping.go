package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/weir/weir/change"
	"github.com/weir/weir/internal/mysql/types"
	"github.com/weir/weir/internal/warehouse/tablestate"
	"github.com/weir/weir/record"
	"github.com/weir/weir/shape"
)

// The columns that say which shard a row of a merged table came from.
const (
	OriginDatabase = "source_database"
	OriginTable    = "source_table"
)

// displacedPrefix, which no name in MySQL can hold, marks an input that is not stored.
const displacedPrefix = "\x00"

// Mapping takes the rows of one source schema into a table's: cells become inputs, the rules shape
// those into outputs, and each stored column takes one output. It belongs to one goroutine.
type Mapping struct {
	Sent *change.Schema
	// Shape is the same wherever Sent has the same dialect and columns, though each mapper's decoder has its own copy.
	Shape unique.Handle[string]
	Route *Route
	// Base is the table's schema that this was made for, and Schema the one that also holds Sent.
	Base, Schema *Schema
	// OutputOf gives each stored column's output, or -1.
	OutputOf []int
	// Err says why no row of Sent can be applied.
	Err error

	declared *change.Schema  // Sent, with the types that the settings give if it has none
	zones    types.Converter // only its zones are used
	inputs   []input
	deleted  int           // the input that says a row is soft-deleted, or -1
	shaper   *shape.Shaper // nil if the outputs are the inputs
	outputs  record.Schema
	widen    []bool // for each stored column, whether it is wider than its output
	asStored bool   // the outputs are the stored columns as they stand
	// unplaced means that Sent lacks a column which decides a row's partition.
	unplaced bool
	// binary and timestamps are the places of such columns in Sent.
	binary, timestamps []int
	watched            []int // the inputs that may repeat a hidden one
	foreseen           bool  // only [Mapping.Foresee] uses it, which the goroutine that applies messages may call

	// source is the source table's history, with what Sent adds to it if learnt is set.
	source tablestate.Source
	turn   tablestate.Turn
	learnt bool
	// These name columns as the lake does before shaping: those that Sent lacks, that it has although they were
	// dropped, that it is the first to have since CREATE TABLE, and that it gives another type.
	lacking, revived, unhidden []string
	retyped                    []change.Column
}

type input struct {
	name     string // as the lake has it, before shaping
	typ      types.Type
	constant []byte // for a column that the message does not hold
	locates  bool   // the row's key or partition may depend on it
	hidden   bool   // it is masked or dropped
}

// New fits a source schema to a table's, for a caller that moves no stored time to another zone.
func New(sent *change.Schema, base *Schema, r *Route, config *Config) *Mapping {
	return newMapping(sent, base, r, config, false)
}

func newMapping(sent *change.Schema, base *Schema, r *Route, config *Config, rewrites bool) *Mapping {
	p := &Mapping{Sent: sent, Shape: unique.Make(fmt.Sprintf("%d %q", sent.Dialect, sent.Columns)), Route: r, Base: base, Schema: base.Draft(), deleted: -1}
	p.declared, p.Err = typed(sent, base, r.Settings)
	if p.Err != nil {
		return p
	}
	p.source, p.turn, _ = base.History.Of(r.shard())
	settleTimes := func() error { return p.settleTimes(config, rewrites) }
	if !base.HasColumns() {
		p.Schema.Buckets = r.Target.Buckets
	}
	for _, step := range []func() error{
		p.checkPrivacy, p.readSent, p.findBinary, p.learn, settleTimes, p.compileRules, p.matchColumns, p.noteClocks, p.settlePrivacy, p.settleKey, p.settlePartitions,
	} {
		p.Err = step()
		if p.Err != nil {
			return p
		}
	}
	if len(p.Schema.Key) == 0 {
		p.Schema.Buckets = 1
	}
	p.keepInstants()
	p.Schema.Seal()
	if !p.learnt && p.Schema.StoresAs(base) && p.Schema.samePrivacy(base) {
		p.Schema = base
	}
	p.asStored = len(p.outputs) == len(p.OutputOf)
	for column, at := range p.OutputOf {
		p.asStored = p.asStored && at == column && !p.widen[column]
	}
	return p
}

func (p *Mapping) findInput(name string) int {
	return slices.IndexFunc(p.inputs, func(in input) bool { return strings.EqualFold(in.name, name) })
}

func (p *Mapping) readSent() error {
	seen := map[string]bool{}
	for _, column := range p.declared.Columns {
		name := p.lakeName(column.Name)
		typ, err := p.sentType(name, column.Type)
		if seen[strings.ToLower(name)] {
			err = errors.New("mysqlType lists it twice")
		}
		if err != nil {
			return &change.ColumnError{Column: column.Name, Err: err}
		}
		p.inputs = append(p.inputs, input{name: name, typ: typ})
		seen[strings.ToLower(name)] = true
	}
	for _, column := range p.source.Columns {
		// Review lets only rows from before the column have this.
		if column.Default != nil && !seen[strings.ToLower(column.LakeName())] {
			if err := p.addConstant(column.LakeName(), column.Type, change.Canal, *column.Default); err != nil {
				return err
			}
		}
	}
	var err error
	if settings := p.Route.Settings; settings.Into != "" {
		err = errors.Join(p.addConstant(OriginDatabase, "text", change.Canal, p.Route.Name.Database),
			p.addConstant(OriginTable, "text", change.Canal, p.Route.Name.Table))
	}
	if flag := p.Route.Settings.SoftDelete; flag != "" && err == nil {
		p.deleted = len(p.inputs)
		err = p.addConstant(flag, "boolean", change.Plain, "false")
	}
	if err != nil {
		return &SchemaError{Err: err}
	}
	return nil
}

func (p *Mapping) addConstant(name, declared string, dialect change.Dialect, cell string) error {
	if p.findInput(name) >= 0 {
		return fmt.Errorf("the settings add a column %s, and the source has one of that name", name)
	}
	typ, err := types.Parse(declared, dialect)
	p.inputs = append(p.inputs, input{name: name, typ: typ, constant: append([]byte{}, cell...)})
	return err
}

// matchColumns widens the stored columns where needed, and adds those that are new.
func (p *Mapping) matchColumns() error {
	byName := map[string]int{}
	for i, output := range p.outputs {
		byName[strings.ToLower(output.Name)] = i
	}
	stored := make([]bool, len(p.outputs))
	for i := range p.Schema.Columns {
		column := &p.Schema.Columns[i]
		at, sent := byName[strings.ToLower(column.Source)]
		if !sent {
			p.OutputOf = append(p.OutputOf, -1)
			p.widen = append(p.widen, false)
			continue
		}
		column.Type.Type = types.Widen(column.Type.Type, p.outputs[at].Type)
		stored[at] = true
		p.OutputOf = append(p.OutputOf, at)
		p.widen = append(p.widen, !column.Type.Equal(p.outputs[at].Type))
	}
	for at, output := range p.outputs {
		if stored[at] || strings.HasPrefix(output.Name, displacedPrefix) {
			continue
		}
		p.OutputOf = append(p.OutputOf, at)
		p.widen = append(p.widen, false)
		if err := p.Schema.add(output, func(name string) bool {
			owner, isAnothers := byName[strings.ToLower(name)]
			return isAnothers && owner != at
		}); err != nil {
			return err
		}
	}
	return nil
}
